/* The progress loop of one communicator, which never blocks.
 *
 * A task is taken in and announced. A cycle of negotiation matches it with the other ranks' calls.
 * It is then admitted and started, the engine runs it, and it is finished. */
#include "src/comm/internal.h"

#include <assert.h>

task *progress_find(const communicator *c, uint64_t key)
{
    entry *e = table_find(&c->calls.asynchronous, key);
    return e ? CONTAINER_OF(e, task, in_flight) : NULL;
}

/* ---- Taking tasks in ----------------------------------------------------------------------- */

static hvd_status check_can_take(const communicator *c, const task *t)
{
    TRY(comm_check_usable(c));
    if (t->op.blocking && c->calls.blocking)
        return FAIL(HVD_ERR_STATE,
                    "another thread is in a blocking call, and those match by order");
    if (negotiator_has_joined(&c->negotiator) || negotiator_is_closed(&c->negotiator))
        return FAIL(HVD_ERR_STATE, "this rank has %s",
                    negotiator_has_joined(&c->negotiator) ? "joined" : "shut down");
    if (!t->op.blocking && progress_find(c, task_key(t)))
        return FAIL(HVD_ERR_STATE,
                    "this call has failed on all ranks, as its first submission did");
    return HVD_OK;
}

void progress_take(communicator *c, task *t)
{
    hvd_status status = check_can_take(c, t);
    if (status != HVD_OK) {
        task_finish(t, status);
        return;
    }
    if (!progress_has_calls(c)) {
        c->clock.last_moved = t->submitted;
        c->clock.next_check = t->submitted + FIRST_CHECK;
    }
    task_prepare(t); /* this calls the `prepare` of the task's collective, in src/ops */
    negotiator_add(&c->negotiator, &t->announcement);
    if (t->op.blocking) {
        c->calls.blocking = t;
        c->calls.blocking_count++;
    } else {
        t->in_flight.key = task_key(t);
        table_add(&c->calls.asynchronous, &t->in_flight);
    }
    if (t->announcement.state == CALL_UNREADY) {
        t->next = c->calls.unready;
        c->calls.unready = t;
    }
    log_taken(t);
}

static bool check_streams(communicator *c)
{
    bool moved = false;
    for (task **link = &c->calls.unready; *link;) {
        task *t = *link;
        if (device_passed(t->marker, &c->failure.status)) {
            *link = t->next;
            negotiator_set_ready(&c->negotiator, &t->announcement);
            moved = true;
        } else {
            link = &t->next;
        }
    }
    return moved;
}

/* ---- Finishing them ------------------------------------------------------------------------ */

static void finish_task(communicator *c, task *t, hvd_status status)
{
    negotiator_remove(&c->negotiator, &t->announcement);
    if (t == c->calls.blocking)
        c->calls.blocking = NULL;
    else
        table_remove(&c->calls.asynchronous, &t->in_flight);
    task_finish(t, status);
}

static void finish_asynchronous(communicator *c, hvd_status status)
{
    c->calls.unready = NULL;
    for (entry *e; (e = table_from(&c->calls.asynchronous, 0));)
        finish_task(c, CONTAINER_OF(e, task, in_flight), status);
}

static void finish_what_has_run(communicator *c)
{
    bool some = false;
    for (call *done; !has_failed(c) && (done = engine_take_finished(&c->engine)); some = true) {
        task *t = CONTAINER_OF(done, task, op.call);
        link_changes_note_finished(t);
        if (done->status != HVD_OK)
            error_set("%s", t->op.why);
        finish_task(c, t, done->status);
    }
    if (some && engine_is_idle(&c->engine))
        link_changes_note_idle(c);
}

/* A join or a shutdown that the ranks have agreed ends once the engine has nothing left to do. */
static bool finish_join_or_shutdown(communicator *c)
{
    task *t = c->calls.blocking;
    if (!t || t->announcement.role == ROLE_ORDINARY || t->announcement.state != CALL_MATCHED ||
        negotiator_has_decided(&c->negotiator) || !engine_is_idle(&c->engine))
        return false;
    if (negotiator_is_closed(&c->negotiator)) {
        finish_asynchronous(
            c, FAIL(HVD_ERR_STATE, "the ranks shut down before all had made this call"));
        failed_submissions_announce_all(c); /* which now only frees them */
    }
    finish_task(c, t, HVD_OK);
    return true;
}

void progress_fail(communicator *c)
{
    monitor_tell_failure(&c->monitor, c->calls.blocking_count, c->failure.status);
    progress_fail_alone(c);
}

void progress_fail_alone(communicator *c)
{
    assert(has_failed(c));
    error_save(&c->failure, c->failure.status);
    transports_abandon(&c->transports);
    finish_asynchronous(c, c->failure.status);
    if (c->calls.blocking)
        finish_task(c, c->calls.blocking, c->failure.status);
}

/* ---- Negotiating --------------------------------------------------------------------------- */

static void propose(communicator *c)
{
    negotiator *n = &c->negotiator;
    int priority = 0;
    bool had_joined = negotiator_has_joined(n);
    uint64_t horizon =
        negotiator_has_calls(n, &priority) ? engine_horizon(&c->engine, priority) : 0;
    negotiator_propose(n, horizon, link_changes_proposal(c));
    /* Messages number the blocking calls alike on all ranks. A rank that joins will count the
     * others' calls from now on, so its join is taken off the count. */
    c->calls.blocking_count -= negotiator_has_joined(n) && !had_joined;
}

/* An eager call ends here, since the decision holds its result. Others go to the engine. */
static void start_task(communicator *c, task *t, const void *reduced)
{
    negotiator *n = &c->negotiator;
    const proposal *decision = negotiator_decision(n);
    operation *op = &t->op;
    bool came_along = task_eager_data(op).count > 0;
    if (op->blocking || came_along)
        op->call.counters.wire_bytes =
            negotiator_sent_bytes(n) / (op->blocking ? 1 : decision->listed_count);
    operation_start(op); /* this calls the collective's `start` */
    if (!op->blocking && *op->request.name && !came_along)
        negotiator_remember(n, task_key(t), operation_signature(op));
    if (op->eager)
        operation_deliver(op, reduced, c->net.size > 1 && !(decision->flags & SOME_JOINED),
                          proposal_bytes(decision));

    if (t->announcement.role == ROLE_SHUTDOWN)
        negotiator_close(n);
    else if (operation_moves_data(op) && !op->eager)
        call_list_append(&c->calls.started, &op->call);
    else if (t->announcement.role != ROLE_JOIN)
        finish_task(c, t, HVD_OK);
}

/* Takes the decision's calls in order. Most pass their admission at once. */
static progress start_matches(communicator *c)
{
    admission *a = &c->calls.admission;
    for (progress made = BLOCKED; !has_failed(c); made = MOVED) {
        match found;
        if (!a->next && !negotiator_next_match(&c->negotiator, &found))
            return DONE;
        if (!a->next)
            admission_begin(c, found);
        progress admitted = admission_progress(c);
        if (admitted != DONE)
            return admitted == MOVED ? MOVED : made;
        if (a->status == HVD_OK)
            start_task(c, a->task, a->reduced);
        else if (a->task)
            finish_task(c, a->task, a->status);
    }
    return BLOCKED;
}

static void end_cycle(communicator *c)
{
    const proposal *decision = negotiator_decision(&c->negotiator);
    if (c->calls.started.first)
        link_changes_note_start(c);
    if (decision->link_shift != 0)
        link_changes_adopt(c, decision->link_shift);
    engine_submit(&c->engine, c->calls.started, decision->horizon);
    c->calls.started = (call_list){0};
    negotiator_end_cycle(&c->negotiator);
}

static bool negotiate(communicator *c, bool overdue)
{
    negotiator *n = &c->negotiator;
    /* If this rank's only call is a blocking one that is still running, it will soon propose the
     * next. Until then it takes no part in other ranks' cycles, unless the call is `overdue`. */
    bool listens = c->calls.asynchronous.count > 0 || overdue;
    bool moved = negotiator_should_propose(n, listens);
    if (moved)
        propose(c);
    moved |= negotiator_progress(n) != BLOCKED;
    if (!negotiator_has_decided(n))
        return moved;
    progress made = start_matches(c);
    if (made == DONE)
        end_cycle(c);
    return moved || made != BLOCKED;
}

/* ---- One turn of the loop ------------------------------------------------------------------ */

static bool advance(communicator *c)
{
    double now = seconds_now();
    bool overdue = now >= c->clock.next_check;

    bool moved = check_streams(c);
    moved |= !has_failed(c) && negotiate(c, overdue);
    moved |= engine_progress(&c->engine);
    finish_what_has_run(c);
    moved |= !has_failed(c) && finish_join_or_shutdown(c);

    if (moved)
        c->clock.last_moved = now;
    if (overdue && !has_failed(c)) {
        c->clock.next_check = now + NEXT_CHECK;
        stall_check_calls(c, now);
    }
    if (has_failed(c))
        progress_fail(c);
    return moved;
}

bool progress_advance(communicator *c)
{
    const gpu *g = &c->transports.gpu;
    if (!progress_has_calls(c))
        return false;
    if (!gpu_is_bound(g))
        return advance(c);
    device_visit visit;
    latch_error(&c->failure.status, device_enter(g->ordinal, &visit));
    bool moved = advance(c);
    device_leave(&visit);
    return moved;
}
