/* What the non-blocking parts of the library have in common. */
#ifndef BASE_PROGRESS_H
#define BASE_PROGRESS_H

#include "src/base/clock.h"

#include <hvd.h>
#include <stdbool.h>

/* The result of one attempt to advance something: nothing could be done, something was, or it is
 * complete. Unless it is DONE, the caller tries again later. */
typedef enum progress { BLOCKED, MOVED, DONE } progress;

/* A failure in mid-call is final, so a communicator keeps the first one in one place, and the code
 * that met it answers BLOCKED. Returns whether there has been a failure, now or earlier. */
static inline bool latch_error(hvd_status *failure, hvd_status status)
{
    if (*failure == HVD_OK)
        *failure = status;
    return *failure != HVD_OK;
}

#endif
