/* One cycle: this rank casts its proposal, reads the verdict, and admits what all have made. */
#include "src/comm/comm.h"

#include <limits.h>
#include <string.h>

_Static_assert((int)PROPOSAL_BYTES <= (int)EXCHANGE_BYTES, "a ballot must fit");

static bool is_waiting(const operation *op)
{
    return op && op->phase == OP_WAITING;
}

static void cast_blocking(communicator *c, operation *op, proposal *b)
{
    b->signature = operation_signature(op);
    b->flags |= op->range.large ? SOME_LARGE : 0;
    const reduction *what = &op->call.what;
    if (b->signature == NO_SIGNATURE || !op->eager || what->count == 0)
        return;
    b->eager_count = (uint16_t)what->count;
    b->eager_kind = (uint8_t)element_wide(what->type, what->op);
    b->eager_op = (uint8_t)what->op;
    proposal_slots(b)[-1] = 0; /* its padding */
    exact_job job = exact_job_for(what->count, what->op, b->eager_kind, b->sections);
    job.first = (operand){what->input, what->type, what->prescale};
    exact_kernels[c->settings.simd](&job, NULL);
}

/* Returns the highest priority among them. */
static int cast_asynchronous(coordinator *co, proposal *b)
{
    int priority = INT_MIN;
    b->slot_words = (uint16_t)((co->cache.used + 63) / 64);
    memset(proposal_slots(b), 0, b->slot_words * sizeof(uint64_t));
    for (entry *e = table_from(&co->live, 0); e; e = table_next(&co->live, e)) {
        operation *op = HOLDER_OF(e, operation, live);
        if (!is_waiting(op))
            continue;
        priority = op->request.priority > priority ? op->request.priority : priority;
        b->flags |= op->range.large ? SOME_LARGE : 0;
        listed own = {e->key, operation_signature(op)};
        int slot = cache_slot(&co->cache, e->key);
        if (slot != NO_SLOT && co->cache.slots[slot].signature == own.signature)
            proposal_slots(b)[slot / 64] |= (uint64_t)1 << slot % 64;
        else if (slot != NO_SLOT)
            b->flags |= SOME_STALE;
        else if (e->key >= co->from && b->listed_count < MAX_LISTED)
            proposal_list(b)[b->listed_count++] = own;
        else if (e->key >= co->from)
            b->upto = proposal_list(b)[MAX_LISTED - 1].key;
    }
    return priority;
}

/* A shutdown waits for that, since it has to complete the calls that all ranks have made. */
static bool has_more_to_announce(const coordinator *co, const proposal *b)
{
    return b->flags & SOME_STALE || b->upto != UINT64_MAX || (co->from != 0 && co->news);
}

static void vote(communicator *c)
{
    coordinator *co = &c->coordinator;
    proposal *b = (proposal *)co->exchange.record;
    memset(b, 0, sizeof *b);
    b->upto = UINT64_MAX;
    b->newly_joined = -1;
    operation *blocking = is_waiting(co->blocking) ? co->blocking : NULL;
    bool joins = blocking && blocking->request.kind == CALL_JOIN;
    if (joins && !co->joined && co->unmatched == 0) {
        co->joined = true;
        c->call_number--; /* it counts the others' calls instead */
        b->newly_joined = co->exchange.rank;
    }

    int priority = INT_MIN;
    if (co->joined)
        b->flags = SOME_JOINED | ALL_JOINED;
    else if (blocking && !joins)
        cast_blocking(c, blocking, b);
    else
        b->flags = SOME_NOT_BLOCKING;
    if (co->unmatched > 0)
        priority = cast_asynchronous(co, b);
    if (blocking && blocking->request.kind == CALL_SHUTDOWN && has_more_to_announce(co, b))
        b->flags |= SOME_NOT_BLOCKING;
    if (blocking && blocking->request.priority > priority)
        priority = blocking->request.priority;
    if (blocking || co->unmatched > 0)
        b->horizon = queue_hold(&c->engine.queue, priority, c->engine.pipeline.depth);

    co->news &= co->from != 0; /* a sweep of the keys that is under way may have passed it */
    co->phase = VOTING;
    co->admission.sent_bytes = co->exchange.sent_bytes;
    exchange_start(&co->exchange, proposal_bytes(b), proposal_merge, &c->settings.simd);
}

static void read_verdict(coordinator *co)
{
    const proposal *b = (const proposal *)co->exchange.record;
    memcpy(co->verdict, b, proposal_bytes(b));
    co->admission = (admission){.sent_bytes = co->exchange.sent_bytes - co->admission.sent_bytes};
    co->phase = ADMITTING;
    co->from = b->upto + 1;
    if (b->newly_joined >= 0)
        co->last_joined = b->newly_joined;
    if (b->flags & ALL_JOINED) {
        co->joined = false;
        co->blocking->phase = OP_RUNNING;
    }
}

static void end_cycle(communicator *c)
{
    coordinator *co = &c->coordinator;
    const proposal *b = (const proposal *)co->verdict;
    queue_admit(&c->engine.queue, co->admission.batch, b->horizon);
    if (b->flags & SOME_STALE) {
        cache_clear(&co->cache);
        co->news |= co->unmatched > 0;
    }
    /* A join takes effect once this rank's own calls have been matched. */
    co->news |= is_waiting(co->blocking) && co->blocking->request.kind == CALL_JOIN &&
                !co->joined && co->unmatched == 0;
    co->phase = RESTING;
}

static bool should_vote(communicator *c, bool overdue)
{
    coordinator *co = &c->coordinator;
    bool waits = is_waiting(co->blocking) || co->unmatched > 0;
    if (co->closed || (waits && (co->news || co->from != 0)))
        return !co->closed;
    /* A rank that is just finishing a blocking call will soon have the next one to announce. */
    return (waits || co->live.count > 0 || overdue) && exchange_knocked(&co->exchange);
}

bool cycle_progress(communicator *c, bool overdue)
{
    coordinator *co = &c->coordinator;
    progress made = BLOCKED;
    bool moved = co->phase == RESTING && should_vote(c, overdue);
    if (moved)
        vote(c);
    if (co->phase == VOTING && (made = exchange_progress(&co->exchange)) == DONE)
        read_verdict(co);
    moved |= made != BLOCKED;
    if (co->phase == ADMITTING && (made = admission_progress(c)) == DONE)
        end_cycle(c);
    return moved || made != BLOCKED;
}
