#include "src/dropin/report_file.h"

#include "src/base/error.h"
#include "src/base/float_mode.h"
#include "src/base/rank_path.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* The lock lasts until the file is closed. A file system may have none. */
static FILE *open_unless_taken(const char *path, bool *taken)
{
    FILE *file = fopen(path, "ae");
    struct stat about;
    if (!file || fstat(fileno(file), &about) != 0 || !S_ISREG(about.st_mode))
        return file;
    *taken = flock(fileno(file), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!*taken && ftruncate(fileno(file), 0) == 0)
        return file;
    fclose(file);
    return NULL;
}

FILE *report_file_open(const char *name, int rank, bool spawned)
{
    char path[PATH_MAX], own[PATH_MAX + 16];
    if (!rank_path(name ? name : REPORT_TO_STDERR, rank, path))
        return NULL;
    if (strcmp(path, REPORT_TO_STDERR) == 0)
        return stderr;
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

void report_file_finish(FILE *file, report *r)
{
    float_mode callers = float_mode_enter();
    report_write(r, file);
    float_mode_leave(callers);
    if (file == stderr)
        return;
    bool failed = ferror(file);
    if (fclose(file) != 0 || failed)
        warning("the report was not written in full: %s", strerror(errno));
}
