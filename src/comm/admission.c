/* What comes between the match of a call and its start, which for most calls is nothing.
 *
 * Some need a second exchange: to explain a mismatch, to describe the call to ranks that have
 * joined, to make sure that all ranks are still there, to open the GPU, or to check for an
 * overflow. All ranks have the same decision, and so make the same exchanges. The steps stand here
 * in reverse order, and each names the next. */
#include "src/comm/internal.h"
#include "src/comm/join.h"
#include "src/ops/signature.h"

_Static_assert(sizeof(mismatch) <= OUTBOX_BYTES, "a mismatch must fit an exchange");
_Static_assert(sizeof(description) <= OUTBOX_BYTES, "a description must fit an exchange");

static progress go_to(communicator *c, progress (*next)(communicator *))
{
    c->calls.admission.next = next;
    return MOVED;
}

static progress end_with(communicator *c, hvd_status status)
{
    c->calls.admission.status = status;
    return go_to(c, NULL);
}

static bool decision_has(const communicator *c, unsigned flag)
{
    return negotiator_decision(&c->negotiator)->flags & flag;
}

static progress check_range(communicator *c)
{
    operation *op = &c->calls.admission.task->op;
    bool needed = op->range.needed && decision_has(c, SOME_MAY_OVERFLOW);
    progress made = needed ? range_check_progress(op, &c->exchange) : DONE;
    return made == DONE ? end_with(c, HVD_OK) : made;
}

/* The progress loop polls for the input and for the name's state. A channel's stream that waited
 * for them instead would hold up every call behind this one, and those of a higher priority too. */
static progress await_gpu(communicator *c)
{
    const task *t = c->calls.admission.task;
    if (t->marker && !device_passed(t->marker, &c->failure.status))
        return BLOCKED;
    bool settled = device_memory_is_settled(t->op.request.device, &c->failure.status);
    return settled ? go_to(c, check_range) : BLOCKED;
}

static progress open_gpu(communicator *c)
{
    hvd_status status = HVD_OK;
    bool blocking = c->calls.admission.task->op.blocking;
    progress made = gpu_open(&c->transports.gpu, &c->exchange, blocking, &status);
    if (made != DONE)
        return made;
    if (status != HVD_OK)
        return end_with(c, status);
    if (c->statistics.device_bytes == 0) {
        comm_count_memory(c);
        log_gpu_opened(c);
    }
    return go_to(c, await_gpu);
}

static progress await_barrier(communicator *c)
{
    return exchange_progress(&c->exchange) == DONE ? end_with(c, HVD_OK) : BLOCKED;
}

static size_t merge_nothing(void *argument, const void *lower, const void *higher, void *out)
{
    (void)argument, (void)lower, (void)higher, (void)out;
    return 0;
}

/* Some calls go on to make or free MPI communicators, which cannot be given up half way, so they
 * get a barrier. A late rank can complete one exchange with the messages of a rank that has since
 * timed out, but not a second one too. */
static progress choose_checks(communicator *c)
{
    const operation *op = &c->calls.admission.task->op;
    if (op->request.kind != CALL_TOGETHER && op->request.kind != CALL_SHUTDOWN)
        return go_to(c, operation_uses_gpu(op) ? open_gpu : check_range);
    exchange_start(&c->exchange, 0, merge_nothing, NULL);
    return go_to(c, await_barrier);
}

static progress make_stand_in(communicator *c)
{
    progress made =
        stand_in_make(c, (const description *)c->exchange.record, &c->calls.admission.task);
    return made == DONE ? go_to(c, choose_checks) : BLOCKED;
}

static progress await_description(communicator *c)
{
    if (exchange_progress(&c->exchange) != DONE)
        return BLOCKED;
    hvd_status status = description_check((const description *)c->exchange.record);
    if (status != HVD_OK)
        return end_with(c, status);
    return go_to(c, c->calls.admission.task ? choose_checks : make_stand_in);
}

static progress await_mismatch(communicator *c)
{
    if (exchange_progress(&c->exchange) != DONE)
        return BLOCKED;
    return end_with(c, mismatch_explain((const mismatch *)c->exchange.record));
}

void admission_begin(communicator *c, match found)
{
    exchange *e = &c->exchange;
    task *t = found.local ? CONTAINER_OF(found.local, task, announcement) : NULL;
    c->calls.admission = (admission){.next = choose_checks, .task = t, .reduced = found.reduced};
    if (t)
        t->agreed = seconds_now();
    else
        c->calls.blocking_count += found.key == BLOCKING_KEY;

    if (found.mismatched) {
        mismatch_open((mismatch *)e->record, t ? &t->op.request : NULL, t ? t->op.why : "",
                      e->comm.rank);
        exchange_start(e, sizeof(mismatch), mismatch_merge, NULL);
        go_to(c, await_mismatch);
    } else if (decision_has(c, SOME_JOINED) && !decision_has(c, ALL_JOINED)) {
        exchange_start(e, description_open((description *)e->record, t), description_merge, NULL);
        go_to(c, await_description);
    }
}

/* A step that is not complete ends this turn of the progress loop. The next turn then makes the GPU
 * current, if a stand-in has only just chosen it. */
progress admission_progress(communicator *c)
{
    admission *a = &c->calls.admission;
    for (progress made = BLOCKED; !has_failed(c); made = MOVED) {
        progress (*next)(communicator *) = a->next;
        if (!next)
            return DONE;
        progress stepped = next(c);
        if (a->next == next)
            return stepped == MOVED ? MOVED : made;
    }
    return BLOCKED;
}
