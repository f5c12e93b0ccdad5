/* Time, in seconds from some start. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <time.h>

static inline double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline double seconds_now(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

/* The calling thread's processor time, which does not run while another process has the core. */
static inline double processor_now(void)
{
    return seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

#endif
