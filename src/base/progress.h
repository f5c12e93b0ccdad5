/* What the non-blocking parts of the library have in common. */
#ifndef BASE_PROGRESS_H
#define BASE_PROGRESS_H

#include <hvd.h>
#include <stdbool.h>
#include <time.h>

/* What came of one attempt to advance something. */
typedef enum progress { BLOCKED, MOVED, DONE } progress;

/* A failure in mid-call is final, so a context keeps the first one in one place, and whatever met
 * it answers BLOCKED. Returns whether all is still well. */
static inline bool note(hvd_status *failure, hvd_status status)
{
    if (*failure == HVD_OK)
        *failure = status;
    return *failure == HVD_OK;
}

static inline double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif
