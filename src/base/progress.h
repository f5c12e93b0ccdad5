/* What the non-blocking parts of the library have in common. */
#ifndef BASE_PROGRESS_H
#define BASE_PROGRESS_H

#include "src/base/clock.h"

#include <hvd.h>
#include <stdbool.h>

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

#endif
