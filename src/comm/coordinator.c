#include "src/comm/comm.h"
#include "src/comm/failed_submissions.h"
#include "src/device/device.h"
#include "src/engine/threads.h"

#include <stdio.h>

/* ---- Taking and finishing ------------------------------------------------------------------ */

static hvd_status check_open(const communicator *c, const operation *op)
{
    if (c->failure != HVD_OK)
        return FAIL(HVD_ERR_STATE, "an earlier call failed for good: %s", c->failure_text);
    if (op->blocking && c->coordinator.blocking)
        return FAIL(HVD_ERR_STATE,
                    "another thread is in a blocking call, and those match by order");
    if (c->coordinator.joined || c->coordinator.closed)
        return FAIL(HVD_ERR_STATE, "this rank has %s",
                    c->coordinator.joined ? "joined" : "shut down");
    if (!op->blocking && coordinator_find(&c->coordinator, op->live.key))
        return FAIL(HVD_ERR_STATE,
                    "this call has failed on all ranks, as its first submission did");
    return HVD_OK;
}

void coordinator_take(communicator *c, operation *op)
{
    coordinator *co = &c->coordinator;
    hvd_status status = check_open(c, op);
    if (status != HVD_OK) {
        operation_finish(op, status);
        return;
    }
    if (!co->blocking && co->live.count == 0)
        co->next_look = (co->last_moved = op->submitted) + FIRST_LOOK;
    operation_prepare(op);
    op->phase = op->marker && !op->blocking ? OP_UNREADY : OP_WAITING;
    co->news |= op->phase == OP_WAITING;
    if (op->blocking) {
        co->blocking = op;
        c->call_number++;
        return;
    }
    table_add(&co->live, &op->live);
    co->unmatched++;
    if (op->phase == OP_UNREADY) {
        op->next = co->unready;
        co->unready = op;
    }
}

void coordinator_finish(communicator *c, operation *op, hvd_status status)
{
    if (op == c->coordinator.blocking)
        c->coordinator.blocking = NULL;
    else
        table_remove(&c->coordinator.live, &op->live);
    operation_finish(op, status);
}

static void finish_all_live(communicator *c, hvd_status status)
{
    c->coordinator.unready = NULL;
    for (entry *e; (e = table_from(&c->coordinator.live, 0));)
        coordinator_finish(c, HOLDER_OF(e, operation, live), status);
}

void coordinator_fail(communicator *c)
{
    monitor_tell_failure(&c->monitor, c->call_number, c->failure);
    coordinator_fail_alone(c);
}

void coordinator_fail_alone(communicator *c)
{
    snprintf(c->failure_text, sizeof c->failure_text, "%s", hvd_last_error());
    device_abandon(c->device);
    threads_detach(&c->host); /* so that no job outlives its call */
    finish_all_live(c, c->failure);
    if (c->coordinator.blocking)
        coordinator_finish(c, c->coordinator.blocking, c->failure);
}

/* A join or a shutdown that the ranks have agreed ends once the engine has nothing left. */
static bool finish_last_words(communicator *c)
{
    coordinator *co = &c->coordinator;
    operation *op = co->blocking;
    if (!op || op->phase != OP_RUNNING || op->collective->start || co->phase == ADMITTING ||
        !engine_is_idle(&c->engine))
        return false;
    if (co->closed) {
        finish_all_live(c,
                        FAIL(HVD_ERR_STATE, "the ranks shut down before all had made this call"));
        failed_submissions_announce_all(c); /* which now only frees them */
    }
    coordinator_finish(c, op, HVD_OK);
    return true;
}

/* A call is announced only once its input is ready, or it would hold up those behind it. */
static bool check_streams(communicator *c)
{
    bool moved = false;
    for (operation **link = &c->coordinator.unready; *link;) {
        operation *op = *link;
        if (!device_passed(op->marker, &c->failure)) {
            link = &op->next;
            continue;
        }
        *link = op->next;
        op->phase = OP_WAITING;
        c->coordinator.news = moved = true;
    }
    return moved;
}

/* ---- Progress ------------------------------------------------------------------------------ */

static bool advance(communicator *c, bool overdue)
{
    bool moved = check_streams(c);
    moved |= c->failure == HVD_OK && cycle_progress(c, overdue);
    moved |= engine_progress(&c->engine);
    for (call *done; c->failure == HVD_OK && (done = call_list_take(&c->engine.finished));) {
        operation *op = HOLDER_OF(done, operation, call);
        if (done->status != HVD_OK)
            error_set("%s", op->why);
        coordinator_finish(c, op, done->status);
    }
    return (c->failure == HVD_OK && finish_last_words(c)) || moved;
}

bool coordinator_progress(communicator *c)
{
    coordinator *co = &c->coordinator;
    if (!co->blocking && co->live.count == 0)
        return false;
    bool on_gpu = c->device != NULL;
    void *callers = on_gpu ? device_callers_context() : NULL;
    if (on_gpu)
        device_enter(c->device);

    double now = seconds_now();
    bool overdue = now >= co->next_look;
    bool moved = advance(c, overdue);
    if (moved)
        co->last_moved = now;
    if (overdue && c->failure == HVD_OK) {
        co->next_look = now + LOOK_AGAIN;
        stall_mind(c, now);
    }
    if (c->failure != HVD_OK)
        coordinator_fail(c);
    if (on_gpu)
        device_restore_context(callers);
    return moved;
}
