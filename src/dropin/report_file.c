#include "src/dropin/report_file.h"

#include "src/base/error.h"
#include "src/base/float_mode.h"
#include "src/base/rank_path.h"

#include <errno.h>
#include <locale.h>
#include <string.h>
#include <strings.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_open_as(int descriptor, const struct stat *file)
{
    struct stat about;
    return fstat(descriptor, &about) == 0 && about.st_dev == file->st_dev &&
           about.st_ino == file->st_ino;
}

/* The lock lasts until the file is closed. A file system may have none. */
static FILE *open_unless_taken(const char *path, bool *taken)
{
    FILE *file = fopen(path, "ae");
    struct stat about;
    if (!file || fstat(fileno(file), &about) != 0 || !S_ISREG(about.st_mode))
        return file;
    /* Such as /dev/stdout, when that has been sent to a log. */
    if (is_open_as(STDOUT_FILENO, &about) || is_open_as(STDERR_FILENO, &about))
        return file;
    *taken = flock(fileno(file), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!*taken && ftruncate(fileno(file), 0) == 0)
        return file;
    fclose(file);
    return NULL;
}

static FILE *open_path(const char *path, bool spawned)
{
    char own[PATH_MAX + 16];
    if (strcmp(path, REPORT_TO_STDERR) == 0)
        return stderr;
    if (strcmp(path, REPORT_TO_STDOUT) == 0)
        return stdout;
    /* A child that has disconnected no longer knows that it was spawned, but finds the lock. */
    bool taken = spawned;
    FILE *file = taken ? NULL : open_unless_taken(path, &taken);
    snprintf(own, sizeof own, taken ? "%s.%d" : "%s", path, (int)getpid());
    if (taken)
        file = open_unless_taken(own, &taken);
    if (!file)
        warning("cannot write the report to %s: %s; it goes to stderr", own, strerror(errno));
    return file ? file : stderr;
}

report_file report_file_open(const char *name, int rank, bool spawned)
{
    char path[PATH_MAX];
    name = name ? name : REPORT_TO_STDERR;
    const char *extension = strrchr(name, '.');
    return (report_file){.file = rank_path(name, rank, path) ? open_path(path, spawned) : NULL,
                         .per_rank = path_is_per_rank(name),
                         .is_json = extension && strcasecmp(extension, ".json") == 0};
}

void report_file_finish(report_file *to, report *r)
{
    FILE *file = to->file;
    if (!file)
        return;
    to->file = NULL;
    /* The program's locale may have a decimal comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), programs = uselocale(plain);
    float_mode callers = float_mode_enter();
    verdict v;
    report_sort(r);
    verdict_reach(r, &v);
    (to->is_json ? report_write_json : report_write_text)(r, &v, file);
    float_mode_leave(callers);
    uselocale(programs);
    if (plain)
        freelocale(plain);

    bool failed = ferror(file);
    if ((file == stderr || file == stdout ? fflush(file) : fclose(file)) != 0 || failed)
        warning("the report was not written in full: %s", strerror(errno));
}
