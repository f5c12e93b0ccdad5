#include "src/dropin/interposer.h"

#include "src/dropin/call_stats.h"
#include "src/dropin/deferred.h"
#include "src/dropin/dispatch.h"
#include "src/dropin/missed_calls.h"
#include "src/dropin/prepare_world.h"
#include "src/dropin/watched.h"
#include "src/dropin/yield.h"

static double enter(bool may_wait)
{
    double began = call_stats_enter();
    if (may_wait)
        deferred_give_up();
    return began;
}

static int take(call_identity is, const mpi_word *arguments)
{
    mpi_call m;
    mpi_call_read(is, arguments, &m);
    return dispatch(&m);
}

static void before_waiting(waiting *w)
{
    if (!w->requests) /* which MPI reports */
        w->count = 0;
    deferred_before_waiting(w);
    yield_to_workers(w);
    watched_before_waiting(w);
}

static int after_waiting(waiting *w, int code)
{
    watched_after_waiting(w);
    return deferred_after_waiting(w, code);
}

static bool start(int count, void *requests, int *code)
{
    if (!requests)
        return false;
    if (deferred_start(count, requests, code))
        return true;
    watched_started(count, requests);
    return false;
}

const interposer hvd_internal_interposer = {.prepare_world = prepare_world,
                                            .enter = enter,
                                            .leave = call_stats_leave,
                                            .take = take,
                                            .note_missed = note_missed_call,
                                            .before_waiting = before_waiting,
                                            .after_waiting = after_waiting,
                                            .start = start,
                                            .idup_started = watched_add_idup};
