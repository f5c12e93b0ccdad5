#include "src/dropin/yield.h"

#include "src/base/clock.h"
#include "src/dropin/grequest.h"
#include "src/dropin/request_array.h"

#include <sched.h>

/* In seconds. Some requests, such as MPICH's for files, advance only while MPI waits for them, and
 * another rank may need that before it starts its part of the sum. */
#define MAX_DELAY 0.25

/* MPI is not asked about any request: for one that has failed, that would run the error handler. */
static bool should_keep_yielding(wait_kind which, int count, const void *requests, bool fortran,
                                 double waited)
{
    int found[GREQUEST_STATES] = {0};
    for (int i = 0; requests && i < count; i++) {
        MPI_Request one = request_at(requests, i, fortran);
        if (one != MPI_REQUEST_NULL)
            found[grequest_state_of(one)]++;
    }
    if (!found[GREQUEST_PENDING])
        return false;
    if (which == AWAITS_ANY)
        return !found[GREQUEST_DONE] && !found[GREQUEST_FOREIGN];
    return !found[GREQUEST_FOREIGN] || waited < MAX_DELAY;
}

void hvd_internal_yield_to_workers(wait_kind which, int count, const void *requests, bool fortran)
{
    if (!grequest_any_pending())
        return;
    double began = seconds_now();
    do
        sched_yield();
    while (which != AWAITS_NONE &&
           should_keep_yielding(which, count, requests, fortran, seconds_now() - began));
}
