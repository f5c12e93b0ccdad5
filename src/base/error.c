#include "src/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[ERROR_TEXT];

void error_set(const char *format, ...)
{
    char text[ERROR_TEXT] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(last_error, text, sizeof text);
}

void error_save(saved_error *saved, hvd_status status)
{
    saved->status = status;
    if (status != HVD_OK)
        memcpy(saved->text, last_error, sizeof last_error);
}

hvd_status error_restore(const saved_error *saved)
{
    return saved->status == HVD_OK ? HVD_OK : FAIL(saved->status, "%s", saved->text);
}

void warning(const char *format, ...)
{
    char text[ERROR_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "halved: warning: %s\n", text);
}

const char *hvd_last_error(void)
{
    return last_error;
}
