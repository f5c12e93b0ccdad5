#include "src/config/time_limits.h"

#include "src/config/values.h"

#include <stdlib.h>
#include <string.h>

static int row_of(const char *name)
{
    int row = 0;
    while (strcmp(setting_table[row].name, name) != 0)
        row++;
    return row;
}

static double default_of(const char *name)
{
    return (double)strtol(setting_table[row_of(name)].initial, NULL, 10);
}

bool settings_state_timeout(const settings *s)
{
    return s->values[row_of("HVD_TIMEOUT")].rank != BY_DEFAULT;
}

time_limits settings_own_time_limits(bool *timeout_stated)
{
    settings own;
    time_limits limits = {default_of("HVD_STALL_WARNING"), default_of("HVD_TIMEOUT")};
    bool valid = settings_read(0, &own) == HVD_OK && settings_borrow(0, &own) == HVD_OK;
    if (valid)
        limits = settings_time_limits(&own);
    if (timeout_stated)
        *timeout_stated = valid && settings_state_timeout(&own);
    settings_free(&own);
    return limits;
}
