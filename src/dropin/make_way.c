#include "src/dropin/make_way.h"

#include "src/dropin/worker.h"

#include <sched.h>

static bool would_return(awaited which, int count, const void *requests, bool fortran)
{
    bool pending = false;
    for (int i = 0; requests && i < count; i++) {
        MPI_Request one = fortran ? PMPI_Request_f2c(((const MPI_Fint *)requests)[i])
                                  : ((const MPI_Request *)requests)[i];
        if (one == MPI_REQUEST_NULL)
            continue;
        int done = 0;
        if (PMPI_Request_get_status(one, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS)
            return true;
        if (done == (which == AWAITS_ANY))
            return done;
        pending |= !done;
    }
    return !pending;
}

void hvd_internal_make_way(awaited which, int count, const void *requests, bool fortran)
{
    if (which != AWAITS_NONE)
        while (worker_any_busy() && !would_return(which, count, requests, fortran))
            sched_yield();
    else if (worker_any_busy())
        sched_yield();
}
