#include "src/dropin/yield.h"

#include "src/base/clock.h"
#include "src/base/thread.h"
#include "src/dropin/grequest.h"
#include "src/dropin/worker.h"

#include <sched.h>

/* In seconds. Some requests, such as MPICH's for files, advance only while MPI waits for them, and
 * another rank may need that before it starts its part of the sum. */
#define MAX_DELAY 0.25

/* MPI is not asked about any request: for one that has failed, that would run the error handler. */
static bool should_keep_yielding(const waiting *w, double waited)
{
    int found[GREQUEST_STATES] = {0};
    for (int i = 0; i < w->count; i++) {
        MPI_Request one = ((const MPI_Request *)w->requests)[i];
        if (one != MPI_REQUEST_NULL)
            found[grequest_state_of(one)]++;
    }
    if (!found[GREQUEST_PENDING])
        return false;
    if (w->which == AWAITS_ANY)
        return !found[GREQUEST_DONE] && !found[GREQUEST_FOREIGN];
    return !found[GREQUEST_FOREIGN] || waited < MAX_DELAY;
}

void yield_to_workers(const waiting *w)
{
    if (!workers_are_busy() || thread_is_halveds())
        return;
    double began = seconds_now();
    do
        sched_yield();
    while (w->which >= AWAITS_ANY && should_keep_yielding(w, seconds_now() - began));
}
