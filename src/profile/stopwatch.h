/* The calling thread's processor time, which does not run while another process has the core. */
#ifndef PROFILE_STOPWATCH_H
#define PROFILE_STOPWATCH_H

#include <time.h>

static inline double processor_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif
