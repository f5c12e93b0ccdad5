#include "src/dropin/report_file.h"

#include "src/base/error.h"
#include "src/base/float_mode.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

FILE *report_file_open(const char *name, int rank)
{
    const char *mark = name ? strstr(name, "%r") : NULL;
    if (rank != 0 && !mark)
        return NULL;
    if (!name || strcmp(name, REPORT_TO_STDERR) == 0)
        return stderr;

    char *own = NULL;
    if (mark && asprintf(&own, "%.*s%d%s", (int)(mark - name), name, rank, mark + 2) < 0)
        return stderr;
    const char *path = own ? own : name;
    FILE *file = fopen(path, "we");
    if (!file)
        warning("cannot write the report to %s: %s; it goes to stderr", path, strerror(errno));
    free(own);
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
