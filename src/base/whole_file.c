#include "src/base/whole_file.h"

#include "src/base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LEFT_OVER = 1000 }; /* temporary files of killed processes that had this one's id */

static hvd_status cannot(const char *verb, const whole_file *f)
{
    return FAIL(HVD_ERR_FILE, "cannot %s %.300s: %s", verb, f->path, strerror(errno));
}

static hvd_status refuse_special(const char *verb, const whole_file *f)
{
    return FAIL(HVD_ERR_FILE, "cannot %s %.300s: it is not a regular file", verb, f->path);
}

static hvd_status open_temporary(whole_file *f)
{
    for (int attempt = 0; !f->stream; attempt++) {
        char *name = NULL;
        if (asprintf(&name, "%s.%d-%d.tmp", f->target, (int)getpid(), attempt) < 0)
            return FAIL(HVD_ERR_MEMORY, "out of memory");
        f->stream = fopen(name, "wxe");
        hvd_status status = HVD_OK;
        if (!f->stream && (errno != EEXIST || attempt == MAX_LEFT_OVER))
            status = cannot("write", f);
        if (f->stream)
            f->temporary = name;
        else
            free(name);
        TRY(status);
    }
    return HVD_OK;
}

hvd_status whole_file_create(whole_file *f, const char *path)
{
    *f = (whole_file){.path = path};
    struct stat old;
    int missing = stat(path, &old);
    if (!missing && !S_ISREG(old.st_mode))
        return refuse_special("write", f);
    /* A link stays one, and what it points to keeps its permissions. */
    if (!(f->target = missing ? strdup(path) : realpath(path, NULL)))
        return cannot("write", f);
    TRY(open_temporary(f));
    if (!missing)
        fchmod(fileno(f->stream), old.st_mode & ACCESSPERMS);
    return HVD_OK;
}

hvd_status whole_file_write(void *file, const void *data, size_t bytes)
{
    whole_file *f = file;
    return fwrite(data, 1, bytes, f->stream) == bytes ? HVD_OK : cannot("write", f);
}

/* Makes the new name last. Some file systems refuse, and the old file is gone by now anyway. */
static void sync_folder(char *path)
{
    int folder = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

hvd_status whole_file_commit(whole_file *f)
{
    if (fflush(f->stream) != 0 || fsync(fileno(f->stream)) != 0)
        return cannot("write", f);
    FILE *stream = f->stream;
    f->stream = NULL;
    if (fclose(stream) != 0 || rename(f->temporary, f->target) != 0)
        return cannot("write", f);
    sync_folder(f->temporary);
    free(f->temporary);
    f->temporary = NULL;
    return HVD_OK;
}

hvd_status whole_file_open(whole_file *f, const char *path, uint64_t *bytes)
{
    *f = (whole_file){.path = path};
    struct stat facts;
    if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode)) /* opening a pipe would block */
        return refuse_special("read", f);
    if (!(f->stream = fopen(path, "re")) || fstat(fileno(f->stream), &facts) != 0)
        return cannot("read", f);
    *bytes = (uint64_t)facts.st_size;
    return HVD_OK;
}

hvd_status whole_file_read(whole_file *f, void *data, size_t bytes)
{
    if (fread(data, 1, bytes, f->stream) == bytes)
        return HVD_OK;
    return ferror(f->stream) ? cannot("read", f)
                             : FAIL(HVD_ERR_FILE, "%.300s shrank while it was read", f->path);
}

void whole_file_close(whole_file *f)
{
    if (f->stream)
        fclose(f->stream);
    if (f->temporary)
        unlink(f->temporary);
    free(f->temporary);
    free(f->target);
    *f = (whole_file){0};
}
