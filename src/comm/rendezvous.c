#include "src/comm/rendezvous.h"

#include "src/base/float_mode.h"
#include "src/config/time_limits.h"
#include "src/net/checked.h"

#include <stdio.h>

/* A server that finalizes MPI when its work ends can never come again. Once there has been one,
 * this stands for MPI_COMM_WORLD, without such servers. */
static MPI_Comm remaining_world = MPI_COMM_NULL;

typedef struct opening {
    rendezvous result;
    MPI_Comm remaining;
} opening;

/* A late rank can complete one barrier with the messages of a rank that has since timed out, but
 * not a second one too. */
static hvd_status await_all(MPI_Comm comm, watchdog *w)
{
    for (int round = 0; round < 2; round++) {
        MPI_Request barrier = MPI_REQUEST_NULL;
        TRY_MPI(PMPI_Ibarrier(comm, &barrier));
        TRY(watchdog_wait(w, &barrier));
    }
    return HVD_OK;
}

static hvd_status count_owners(opening *o)
{
    rendezvous *r = &o->result;
    bool leaves = r->serves && r->owns_mpi;
    int any[] = {!r->owns_mpi, leaves};
    TRY(reduce_together(r->comm, any, 2, MPI_INT, MPI_LOR));
    r->all_own_mpi = !any[0];
    if (any[0] && any[1])
        TRY_MPI(PMPI_Comm_split(r->comm, leaves ? MPI_UNDEFINED : 0, 0, &o->remaining));
    return HVD_OK;
}

static hvd_status open_own_part(void *argument)
{
    rendezvous *r = &((opening *)argument)->result;
    TRY(count_owners(argument));
    return r->serves ? server_open(r->comm, &r->server)
                     : comm_open_among_servers(r->comm, &r->worker);
}

static hvd_status hold(opening *o)
{
    const char *caller = o->result.serves ? "hvd_serve" : "hvd_init";
    time_limits limits = settings_own_time_limits(NULL);
    char what[128];
    snprintf(what, sizeof what,
             "%s is waiting for ranks that have called neither hvd_init nor hvd_serve", caller);
    watchdog w = watchdog_start(what, limits);
    TRY(await_all(o->result.comm, &w));

    snprintf(what, sizeof what, "%s is waiting for a rank that has called it, but does not answer",
             caller);
    w = watchdog_start(what, time_limits_for_work(limits));
    return watchdog_run(&w, open_own_part, o, sizeof *o);
}

hvd_status rendezvous_hold(rendezvous *r)
{
    opening o = {*r, MPI_COMM_NULL};
    if (r->comm == MPI_COMM_WORLD && remaining_world != MPI_COMM_NULL)
        o.result.comm = remaining_world;
    float_mode callers = float_mode_enter();
    hvd_status status = hold(&o);
    float_mode_leave(callers);
    *r = o.result;
    if (status == HVD_OK && o.remaining != MPI_COMM_NULL)
        remaining_world = o.remaining;
    else if (o.remaining != MPI_COMM_NULL)
        PMPI_Comm_free(&o.remaining);
    return status;
}
