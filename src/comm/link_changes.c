/* Follows a link whose speed changes after it was measured.
 *
 * Every rank times its own calls, and puts its verdict in its proposals. If all have one, they tell
 * their tuners at the end of that cycle, and plan their waiting calls again. So any call is planned
 * for the same link on all ranks. */
#include "src/base/clock.h"
#include "src/comm/internal.h"

#include <math.h>

_Static_assert(LARGEST_SHIFT <= INT8_MAX && -LARGEST_SHIFT > ANY_SHIFT,
               "a shift must fit a proposal");

/* A link that the user has stated stays as it is, so that results repeat. Where ranks take
 * turns on a core, their times say little about it. */
static bool follows(const communicator *c)
{
    return c->transports.pipeline.layout->nodes > 1 && comm_has_measured(c) &&
           !c->runtime->communicators->topology.crowded;
}

void link_changes_note_start(communicator *c)
{
    if (follows(c) && engine_is_idle(&c->engine))
        c->link.began = seconds_now();
}

/* A call that only moves data can end once MPI has buffered it. Without a thread, an asynchronous
 * one stands still while the program computes. */
static bool shows_the_link(const task *t)
{
    return request_reduces(&t->op.request) && (t->op.blocking || t->comm->runtime->mpi_thread_safe);
}

void link_changes_note_finished(const task *t)
{
    communicator *c = t->comm;
    const pipeline *pipe = &c->transports.pipeline;
    const call *done = &t->op.call;
    spell *s = &c->link.spell;
    double senders = fmin(pipe->layout->local_size, pipe->slices) * c->tuner.sharing;
    s->bytes += (double)done->counters.wire_bytes * senders;
    s->work_seconds += done->counters.work_seconds;
    s->predicted_seconds += done->plan.predicted_seconds;
    if (!shows_the_link(t))
        c->link.began = 0;
}

void link_changes_note_idle(communicator *c)
{
    if (c->link.began > 0) {
        c->link.spell.seconds = seconds_now() - c->link.began;
        double believed = tuner_known_profile(&c->tuner)->cluster.network.bandwidth;
        link_watch_note(&c->link.watch, believed, &c->link.spell);
    }
    c->link.began = 0;
    c->link.spell = (spell){0};
}

/* Some collectives consult the tuner as they run, so it must not change while any rank runs one. */
int link_changes_proposal(const communicator *c)
{
    const pipeline *pipe = &c->transports.pipeline;
    if (!follows(c) || !engine_is_idle(&c->engine))
        return 0;
    bool leads_a_slice = pipe->layout->local_rank < pipe->slices;
    return leads_a_slice ? link_watch_verdict(&c->link.watch) : ANY_SHIFT;
}

static void plan_again_if_waiting(task *t)
{
    if (t && t->announcement.state != CALL_MATCHED)
        task_prepare_again(t);
}

void link_changes_adopt(communicator *c, int shift)
{
    tuner_scale_link(&c->tuner, link_shift_factor(shift));
    c->link = (link_changes){.watch = link_watch_after(shift)};
    plan_again_if_waiting(c->calls.blocking);
    EACH_ENTRY (e, &c->calls.asynchronous)
        plan_again_if_waiting(CONTAINER_OF(e, task, in_flight));
    log_link_changed(c);
}
