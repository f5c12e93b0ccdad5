/* Counts and reports this rank's failed checks. */
#include "tests/mpi/library.h"
#include "tests/mpi/suite.h"
#include "tests/mpi/world.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { SHOWN_PER_CASE = 4 };

static int failures;
static char context[256];

void check_context(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
}

void check_failed(const char *file, int line, const char *format, ...)
{
    if (++failures > SHOWN_PER_CASE)
        return;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s:%d: rank %d: %s [%s; %s]\n", file, line, world.rank, text, context,
            library_settings());
}

void check_status(const char *file, int line, hvd_status got, hvd_status wanted)
{
    if (got != wanted)
        check_failed(file, line, "status %d, not %d: %s", got, wanted,
                     got == HVD_OK ? "no error" : hvd_last_error());
}

void check_text(const char *file, int line, const char *text, const char *wanted, bool whole)
{
    if (!text || (whole ? strcmp(text, wanted) != 0 : !strstr(text, wanted)))
        check_failed(file, line, "'%s' %s '%s'", text ? text : "(null)", whole ? "is not" : "lacks",
                     wanted);
}

int check_take_failures(void)
{
    int taken = failures;
    failures = 0;
    context[0] = '\0';
    return taken;
}
