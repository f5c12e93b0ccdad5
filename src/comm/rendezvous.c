#include "src/comm/rendezvous.h"

#include "src/base/float_mode.h"
#include "src/config/time_limits.h"
#include "src/net/bootstrap.h"
#include "src/net/library.h"

#include <stdio.h>

/* A server that finalizes MPI when its work ends can never come again. Once there has been one,
 * this stands for MPI_COMM_WORLD, without such servers. */
static net_comm remaining_world;

typedef struct opening {
    rendezvous result;
    net_comm remaining;
} opening;

/* A late rank can complete one barrier with the messages of a rank that has since timed out, but
 * not a second one too. */
static hvd_status await_all(net_comm ranks, watchdog *w)
{
    for (int round = 0; round < 2; round++) {
        net_request barrier;
        TRY(net_ibarrier(ranks, &barrier));
        TRY(watchdog_wait(w, &barrier));
    }
    return HVD_OK;
}

static hvd_status open_own_part(void *argument)
{
    opening *o = argument;
    rendezvous *r = &o->result;
    bool leaves = r->serves && r->owns_mpi;
    int any[] = {!r->owns_mpi, leaves};
    TRY(net_allreduce(r->ranks, any, 2, NET_INT_MAX));
    r->all_own_mpi = !any[0];
    if (any[0] && any[1])
        TRY(net_split(r->ranks, leaves ? NET_NO_COLOUR : 0, 0, &o->remaining));
    return r->open(r->ranks, &r->opened);
}

static hvd_status hold(opening *o)
{
    const char *caller = o->result.serves ? "hvd_serve" : "hvd_init";
    time_limits limits = settings_own_time_limits(NULL);
    char what[128];
    snprintf(what, sizeof what,
             "%s is waiting for ranks that have called neither hvd_init nor hvd_serve", caller);
    watchdog w = watchdog_start(what, limits);
    TRY(await_all(o->result.ranks, &w));

    snprintf(what, sizeof what, "%s is waiting for a rank that has called it, but does not answer",
             caller);
    w = watchdog_start(what, time_limits_for_work(limits));
    return watchdog_run(&w, open_own_part, o, sizeof *o);
}

hvd_status rendezvous_hold(rendezvous *r)
{
    opening o = {.result = *r};
    if (net_is_world(r->ranks) && remaining_world.size > 0)
        o.result.ranks = remaining_world;
    float_mode callers = float_mode_enter();
    hvd_status status = hold(&o);
    float_mode_leave(callers);
    *r = o.result;
    if (status == HVD_OK && o.remaining.size > 0)
        remaining_world = o.remaining;
    else
        net_free(&o.remaining);
    return status;
}
