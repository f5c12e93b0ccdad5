/* What happens to each call of a final proposal. Some need more exchanges first: to explain a
 * mismatch, to tell joined ranks what the call is, to open the GPU, or to make sure that all ranks
 * are still there. All ranks see the same proposal, and so make the same exchanges. */
#include "src/comm/comm.h"
#include "src/comm/stand_in.h"
#include "src/device/device.h"
#include "src/ops/signature.h"

_Static_assert(sizeof(mismatch) <= EXCHANGE_BYTES, "a dispute must fit");
_Static_assert(sizeof(description) <= EXCHANGE_BYTES, "a description must fit");

/* Each step names the next one, or ends the call's turn. One that is DONE pauses the admission. */
static progress go_to(communicator *c, progress (*next)(communicator *))
{
    c->coordinator.admission.next = next;
    return MOVED;
}

static progress end_turn(communicator *c, hvd_status status)
{
    if (c->coordinator.admission.op && c->failure == HVD_OK)
        coordinator_finish(c, c->coordinator.admission.op, status);
    return go_to(c, NULL);
}

static void land_eager(communicator *c, operation *op)
{
    const proposal *b = (const proposal *)c->coordinator.verdict;
    exact_job job = exact_job_for(b->eager_count, b->eager_op, b->eager_kind, NULL);
    job.first.data = b->sections;
    reduction_finish(&op->call.what, &job, op->call.what.output);
    exact_kernels[c->settings.simd](&job, NULL);
}

static progress start(communicator *c)
{
    coordinator *co = &c->coordinator;
    operation *op = co->admission.op;
    if (op->blocking)
        op->call.account.wire_bytes = co->admission.sent_bytes;
    operation_start(op);
    if (!op->blocking && *op->request.name)
        cache_store(&co->cache, op->live.key, operation_signature(op));
    if (op->eager && op->call.what.count > 0)
        land_eager(c, op);

    if (op->request.kind == CALL_SHUTDOWN)
        co->closed = true;
    else if (op->collective->start && !op->eager)
        call_list_append(&co->admission.batch, &op->call);
    else
        coordinator_finish(c, op, HVD_OK);
    return go_to(c, NULL);
}

static progress check_range(communicator *c)
{
    operation *op = c->coordinator.admission.op;
    bool needed =
        op->range.needed && ((const proposal *)c->coordinator.verdict)->flags & SOME_LARGE;
    progress made = needed ? range_check_progress(op) : DONE;
    return made == DONE ? go_to(c, start) : made;
}

static bool uses_gpu(const operation *op)
{
    return op->request.device != HOST_MEMORY && op->collective->start;
}

/* The host waits, rather than the channels' streams, because CUDA-aware MPI knows nothing of
 * streams and may be the first to read the input. */
static progress await_gpu(communicator *c)
{
    operation *op = c->coordinator.admission.op;
    if (op->marker && !device_passed(op->marker, &c->failure))
        return BLOCKED;
    return device_connected(c->device) == DONE ? go_to(c, check_range) : BLOCKED;
}

/* Each step ends a round of progress. The next one makes the GPU current, if it is new. */
static progress open_gpu(communicator *c)
{
    hvd_status status = HVD_OK;
    progress made = device_open(c->device, &status);
    if (made != DONE)
        return made == MOVED ? DONE : BLOCKED;
    return status == HVD_OK ? go_to(c, await_gpu) : end_turn(c, status);
}

static size_t merge_nothing(void *argument, const void *lower, const void *higher, void *out)
{
    (void)argument, (void)lower, (void)higher, (void)out;
    return 0;
}

static progress after_roll_call(communicator *c)
{
    return exchange_progress(&c->coordinator.exchange) == DONE ? go_to(c, start) : BLOCKED;
}

/* Some calls go on to make or free communicators, which cannot be given up. A late rank can
 * complete a proposal with the messages of one that has since timed out, but not a second exchange
 * too. */
static progress take_roll_call_if_needed(communicator *c)
{
    const operation *op = c->coordinator.admission.op;
    if (op->request.kind != CALL_TOGETHER && op->request.kind != CALL_SHUTDOWN)
        return go_to(c, uses_gpu(op) ? open_gpu : check_range);
    exchange_start(&c->coordinator.exchange, 0, merge_nothing, NULL);
    return go_to(c, after_roll_call);
}

static progress make_stand_in(communicator *c)
{
    const description *d = (const description *)c->coordinator.exchange.record;
    progress made = stand_in_make(c, d, &c->coordinator.admission.op);
    return made == DONE ? go_to(c, take_roll_call_if_needed) : BLOCKED;
}

static progress after_description(communicator *c)
{
    if (exchange_progress(&c->coordinator.exchange) != DONE)
        return BLOCKED;
    hvd_status status = description_verdict((const description *)c->coordinator.exchange.record);
    if (status != HVD_OK)
        return end_turn(c, status);
    return go_to(c, c->coordinator.admission.op ? take_roll_call_if_needed : make_stand_in);
}

static progress after_mismatch(communicator *c)
{
    if (exchange_progress(&c->coordinator.exchange) != DONE)
        return BLOCKED;
    return end_turn(c, mismatch_verdict((const mismatch *)c->coordinator.exchange.record));
}

static operation *claim(communicator *c, uint64_t key)
{
    coordinator *co = &c->coordinator;
    if (co->joined) {
        c->call_number += key == 0;
        return NULL;
    }
    operation *op = key == 0 ? co->blocking : coordinator_find(co, key);
    op->phase = OP_RUNNING;
    op->agreed = seconds_now();
    co->unmatched -= key != 0;
    return op;
}

static progress begin_turn(communicator *c)
{
    admission *a = &c->coordinator.admission;
    exchange *e = &c->coordinator.exchange;
    a->op = claim(c, a->item.key);
    if (a->item.signature == NO_SIGNATURE) {
        mismatch_open((mismatch *)e->record, a->op ? &a->op->request : NULL,
                      a->op ? a->op->why : "", e->rank);
        exchange_start(e, sizeof(mismatch), mismatch_merge, NULL);
        return go_to(c, after_mismatch);
    }
    if (!(((const proposal *)c->coordinator.verdict)->flags & SOME_JOINED))
        return go_to(c, take_roll_call_if_needed);
    exchange_start(e, description_open((description *)e->record, a->op), description_merge, NULL);
    return go_to(c, after_description);
}

progress admission_progress(communicator *c)
{
    coordinator *co = &c->coordinator;
    admission *a = &co->admission;
    for (progress made = BLOCKED; c->failure == HVD_OK; made = MOVED) {
        if (!a->next &&
            !proposal_next((const proposal *)co->verdict, &co->cache, &a->cursor, &a->item))
            return DONE;
        progress stepped = (a->next ? a->next : begin_turn)(c);
        if (stepped != MOVED)
            return stepped == DONE ? MOVED : made;
    }
    return BLOCKED;
}
