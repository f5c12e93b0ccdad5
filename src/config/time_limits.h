/* HVD_STALL_WARNING and HVD_TIMEOUT, for a watchdog. */
#ifndef CONFIG_TIME_LIMITS_H
#define CONFIG_TIME_LIMITS_H

#include "src/config/settings.h"
#include "src/net/watchdog.h"

static inline time_limits settings_time_limits(const settings *agreed)
{
    return (time_limits){agreed->stall_warning, agreed->timeout};
}

/* Whether HVD_TIMEOUT was stated, rather than left to its default. */
bool settings_state_timeout(const settings *s);

/* By this process's own environment, for the time before the ranks have agreed. A bad setting is
 * left for their agreement to report. */
time_limits settings_own_time_limits(bool *timeout_stated);

#endif
