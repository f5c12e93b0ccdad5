#include "src/negotiate/negotiator.h"

#include <assert.h>
#include <limits.h>
#include <string.h>

static announcement *announcement_of(entry *e)
{
    return CONTAINER_OF(e, announcement, entry);
}

static bool blocking_call_is(const negotiator *n, unsigned role)
{
    return n->blocking && n->blocking->role == role;
}

/* A join takes effect only once this rank's own calls have been matched. */
static bool can_join(const negotiator *n)
{
    return blocking_call_is(n, ROLE_JOIN) && !n->joined && n->unmatched.count == 0;
}

void negotiator_open(negotiator *n, exchange *e, lane_set lanes)
{
    n->exchange = e;
    n->lanes = lanes;
}

void negotiator_add(negotiator *n, announcement *a)
{
    assert(a->state != CALL_MATCHED && !n->joined && !n->closed);
    n->has_news |= a->state == CALL_WAITING;
    if (a->entry.key == BLOCKING_KEY) {
        assert(!n->blocking && a->state == CALL_WAITING);
        n->blocking = a;
    } else {
        table_add(&n->unmatched, &a->entry);
    }
}

void negotiator_set_ready(negotiator *n, announcement *a)
{
    assert(a->state == CALL_UNREADY);
    a->state = CALL_WAITING;
    n->has_news = true;
}

void negotiator_remove(negotiator *n, announcement *a)
{
    if (a == n->blocking)
        n->blocking = NULL;
    else if (a->state != CALL_MATCHED)
        table_remove(&n->unmatched, &a->entry);
    a->state = CALL_MATCHED;
}

void negotiator_close(negotiator *n)
{
    n->closed = true;
}

/* ---- Proposing ----------------------------------------------------------------------------- */

bool negotiator_should_propose(negotiator *n, bool listens)
{
    if (n->phase != NEGOTIATOR_IDLE || n->closed)
        return false;
    bool has_calls = n->blocking || n->unmatched.count > 0;
    if (has_calls && (n->has_news || n->next_key != 0))
        return true;
    return (has_calls || listens) && exchange_is_wanted(n->exchange);
}

bool negotiator_has_calls(const negotiator *n, int *priority)
{
    *priority = n->blocking ? n->blocking->priority : INT_MIN;
    EACH_ENTRY (e, &n->unmatched) {
        const announcement *a = announcement_of(e);
        if (a->state == CALL_WAITING && a->priority > *priority)
            *priority = a->priority;
    }
    return n->blocking || n->unmatched.count > 0;
}

static void widen(const negotiator *n, const eager_data *from, void *to)
{
    if (from->input.kind == from->wide && from->input.scale == 1) {
        memcpy(to, from->input.data, from->count * element_size(from->wide));
        return;
    }
    exact_job job = exact_job_for(from->count, from->op, from->wide, to);
    job.first = from->input;
    exact_kernels[n->lanes](&job, NULL);
}

static bool has_data(const announcement *a)
{
    return a->signature != NO_SIGNATURE && a->eager.count > 0;
}

static void propose_blocking(const negotiator *n, const announcement *a, proposal *p)
{
    p->signature = a->signature;
    p->flags |= a->may_overflow ? SOME_MAY_OVERFLOW : 0;
    if (!has_data(a))
        return;
    assert(a->eager.count * element_size(a->eager.wide) <=
           (n->exchange->outboxes ? SHARED_EAGER_BYTES : EAGER_BYTES));
    p->eager_count = (uint32_t)a->eager.count;
    p->eager_type = (uint8_t)a->eager.wide;
    p->eager_op = (uint8_t)a->eager.op;
    proposal_bitmap(p)[-1] = 0; /* the padding after the data is sent too */
    widen(n, &a->eager, p->arrays);
}

static listed listing_of(const negotiator *n, const announcement *a)
{
    listed made = {.key = a->entry.key, .signature = a->signature};
    if (!has_data(a))
        return made;
    assert(a->eager.count * element_size(a->eager.wide) <= SCALAR_BYTES);
    made.eager_count = (uint32_t)a->eager.count;
    made.eager_type = (uint16_t)a->eager.wide;
    made.eager_op = (uint16_t)a->eager.op;
    widen(n, &a->eager, made.eager);
    return made;
}

/* If the list cannot hold all new calls, it ends early, and further cycles take the rest. */
static void propose_asynchronous(const negotiator *n, proposal *p)
{
    p->bitmap_words = (uint8_t)((n->cache.by_key.count + 63) / 64);
    memset(proposal_bitmap(p), 0, p->bitmap_words * sizeof(uint64_t));
    EACH_ENTRY (e, &n->unmatched) {
        const announcement *a = announcement_of(e);
        if (a->state != CALL_WAITING)
            continue;
        p->flags |= a->may_overflow ? SOME_MAY_OVERFLOW : 0;
        int slot = cache_find(&n->cache, e->key);
        if (slot != NO_SLOT && n->cache.slots[slot].signature == a->signature && !has_data(a))
            proposal_bitmap(p)[slot / 64] |= (uint64_t)1 << slot % 64;
        else if (slot != NO_SLOT)
            p->flags |= SOME_STALE;
        else if (e->key >= n->next_key && p->listed_count < MAX_LISTED)
            proposal_list(p)[p->listed_count++] = listing_of(n, a);
        else if (e->key >= n->next_key)
            p->last_key = proposal_list(p)[MAX_LISTED - 1].key;
    }
}

static bool has_more_to_propose(const negotiator *n, const proposal *p)
{
    return p->flags & SOME_STALE || p->last_key != UINT64_MAX || (n->next_key != 0 && n->has_news);
}

static proposal *begin_proposal(negotiator *n, uint64_t horizon, int link_shift)
{
    assert(n->phase == NEGOTIATOR_IDLE);
    proposal *p = (proposal *)n->exchange->record;
    memset(p, 0, sizeof *p);
    p->horizon = horizon;
    p->link_shift = (int8_t)link_shift;
    p->last_key = UINT64_MAX;
    p->newly_joined = -1;
    return p;
}

static void send_proposal(negotiator *n, const proposal *p)
{
    n->phase = NEGOTIATOR_EXCHANGING;
    n->sent_before = n->exchange->sent_bytes;
    exchange_start(n->exchange, proposal_bytes(p), proposal_merge, &n->lanes);
}

void negotiator_propose(negotiator *n, uint64_t horizon, int link_shift)
{
    proposal *p = begin_proposal(n, horizon, link_shift);
    if (can_join(n))
        p->newly_joined = n->exchange->comm.rank;
    n->joined |= can_join(n);

    if (n->joined)
        p->flags = SOME_JOINED | ALL_JOINED;
    else if (n->blocking && n->blocking->role != ROLE_JOIN)
        propose_blocking(n, n->blocking, p);
    else
        p->flags = SOME_NOT_BLOCKING;
    if (n->unmatched.count > 0)
        propose_asynchronous(n, p);
    if (blocking_call_is(n, ROLE_SHUTDOWN) && has_more_to_propose(n, p))
        p->flags |= SOME_NOT_BLOCKING;

    /* A list that starts in the middle of the keys may have left out the new call. */
    n->has_news &= n->next_key != 0;
    send_proposal(n, p);
}

/* It brings no call to the engine, and so needs no horizon. */
const proposal *negotiator_try_alone(negotiator *n, const announcement *a, int link_shift)
{
    assert(negotiator_is_at_rest(n));
    proposal *p = begin_proposal(n, 0, link_shift);
    propose_blocking(n, a, p);
    send_proposal(n, p);
    if (exchange_progress(n->exchange) != DONE || p->signature != a->signature || p->flags != 0 ||
        p->link_shift != 0 || p->last_key != UINT64_MAX)
        return NULL;
    n->phase = NEGOTIATOR_IDLE;
    n->sent_bytes = n->exchange->sent_bytes - n->sent_before;
    return p;
}

/* ---- Reading the decision ------------------------------------------------------------------ */

progress negotiator_progress(negotiator *n)
{
    if (n->phase != NEGOTIATOR_EXCHANGING)
        return BLOCKED;
    progress made = exchange_progress(n->exchange);
    if (made != DONE)
        return made;
    /* A copy, since the calls that it admits may need the exchange again. */
    const proposal *merged = (const proposal *)n->exchange->record;
    memcpy(n->decision, merged, proposal_bytes(merged));
    n->phase = NEGOTIATOR_DECIDED;
    n->sent_bytes = n->exchange->sent_bytes - n->sent_before;
    n->cursor = 0;
    n->next_key = merged->last_key + 1;
    if (merged->newly_joined >= 0)
        n->last_joined = merged->newly_joined;
    if (merged->flags & ALL_JOINED)
        n->joined = false;
    return DONE;
}

/* Position 0 is the blocking call's. The cache's slots follow, and then the list. */
static bool next_in_decision(negotiator *n, match *out)
{
    const proposal *d = negotiator_decision(n);
    if (n->cursor++ == 0 && !(d->flags & SOME_NOT_BLOCKING)) {
        *out = (match){
            .key = BLOCKING_KEY, .mismatched = d->signature == NO_SIGNATURE, .reduced = d->arrays};
        return true;
    }
    size_t slots = (size_t)d->bitmap_words * 64;
    size_t at = n->cursor > 1 ? n->cursor - 2 : 0;
    while (at < slots && !(proposal_bitmap(d)[at / 64] >> at % 64 & 1))
        at++;
    n->cursor = at + 2;
    if (at < slots) {
        *out = (match){.key = n->cache.slots[at].entry.key};
    } else if (at - slots < d->listed_count) {
        const listed *each = &proposal_list(d)[at - slots];
        *out = (match){.key = each->key,
                       .mismatched = each->signature == NO_SIGNATURE,
                       .reduced = each->eager};
    }
    return at < slots + d->listed_count;
}

bool negotiator_next_match(negotiator *n, match *out)
{
    assert(n->phase == NEGOTIATOR_DECIDED);
    if (!next_in_decision(n, out))
        return false;
    out->mismatched &= !(negotiator_decision(n)->flags & ALL_JOINED);
    if (n->joined)
        return true;
    out->local = out->key == BLOCKING_KEY ? n->blocking
                                          : announcement_of(table_find(&n->unmatched, out->key));
    assert(out->local && out->local->state == CALL_WAITING);
    negotiator_remove(n, out->local);
    return true;
}

void negotiator_remember(negotiator *n, uint64_t key, uint64_t signature)
{
    cache_store(&n->cache, key, signature);
}

void negotiator_end_cycle(negotiator *n)
{
    assert(n->phase == NEGOTIATOR_DECIDED);
    if (negotiator_decision(n)->flags & SOME_STALE) {
        cache_clear(&n->cache);
        n->has_news |= n->unmatched.count > 0;
    }
    n->has_news |= can_join(n);
    n->phase = NEGOTIATOR_IDLE;
}
