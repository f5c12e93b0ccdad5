#include "src/dropin/make_way.h"

#include "src/dropin/request_array.h"
#include "src/dropin/worker.h"

#include <sched.h>

/* In seconds. Some requests, such as MPICH's for files, advance only while MPI waits for them, and
 * another rank may need that before it starts its part of the sum. */
#define LONGEST_DELAY 0.25

/* MPI is not asked about any request: for one that has failed, that would run the error handler. */
static bool may_hold_back(wait_kind which, int count, const void *requests, bool fortran,
                          double waited)
{
    int found[REQUEST_STATES] = {0};
    for (int i = 0; requests && i < count; i++) {
        MPI_Request one = request_at(requests, i, fortran);
        if (one != MPI_REQUEST_NULL)
            found[worker_request_state(one)]++;
    }
    if (!found[REQUEST_PENDING])
        return false;
    if (which == AWAITS_ANY)
        return !found[REQUEST_DONE] && !found[REQUEST_FOREIGN];
    return !found[REQUEST_FOREIGN] || waited < LONGEST_DELAY;
}

void hvd_internal_make_way(wait_kind which, int count, const void *requests, bool fortran)
{
    if (!worker_any_busy())
        return;
    double began = seconds_now();
    do
        sched_yield();
    while (which != AWAITS_NONE &&
           may_hold_back(which, count, requests, fortran, seconds_now() - began));
}
