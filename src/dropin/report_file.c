#include "src/dropin/report_file.h"

#include "src/base/error.h"
#include "src/base/float_mode.h"
#include "src/base/rank_path.h"

#include <errno.h>
#include <string.h>

FILE *report_file_open(const char *name, int rank)
{
    char path[PATH_MAX];
    if (!rank_path(name ? name : REPORT_TO_STDERR, rank, path))
        return NULL;
    if (strcmp(path, REPORT_TO_STDERR) == 0)
        return stderr;
    FILE *file = fopen(path, "we");
    if (!file)
        warning("cannot write the report to %s: %s; it goes to stderr", path, strerror(errno));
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
