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

static void propose_blocking(const negotiator *n, const announcement *a, proposal *p)
{
    p->signature = a->signature;
    p->flags |= a->may_overflow ? SOME_MAY_OVERFLOW : 0;
    if (a->signature == NO_SIGNATURE || a->eager.count == 0)
        return;
    assert(a->eager.count * element_size(a->eager.wide) <= EAGER_BYTES);
    p->eager_count = (uint16_t)a->eager.count;
    p->eager_type = (uint8_t)a->eager.wide;
    p->eager_op = (uint8_t)a->eager.op;
    proposal_bitmap(p)[-1] = 0; /* the padding after the data is sent too */
    exact_job widen = exact_job_for(a->eager.count, a->eager.op, a->eager.wide, p->arrays);
    widen.first = a->eager.input;
    exact_kernels[n->lanes](&widen, NULL);
}

/* If the list cannot hold all new calls, it ends early, and further cycles take the rest. */
static void propose_asynchronous(const negotiator *n, proposal *p)
{
    p->bitmap_words = (uint16_t)((n->cache.by_key.count + 63) / 64);
    memset(proposal_bitmap(p), 0, p->bitmap_words * sizeof(uint64_t));
    EACH_ENTRY (e, &n->unmatched) {
        const announcement *a = announcement_of(e);
        if (a->state != CALL_WAITING)
            continue;
        p->flags |= a->may_overflow ? SOME_MAY_OVERFLOW : 0;
        int slot = cache_find(&n->cache, e->key);
        if (slot != NO_SLOT && n->cache.slots[slot].signature == a->signature)
            proposal_bitmap(p)[slot / 64] |= (uint64_t)1 << slot % 64;
        else if (slot != NO_SLOT)
            p->flags |= SOME_STALE;
        else if (e->key >= n->next_key && p->listed_count < MAX_LISTED)
            proposal_list(p)[p->listed_count++] = (listed){e->key, a->signature};
        else if (e->key >= n->next_key)
            p->last_key = proposal_list(p)[MAX_LISTED - 1].key;
    }
}

static bool has_more_to_propose(const negotiator *n, const proposal *p)
{
    return p->flags & SOME_STALE || p->last_key != UINT64_MAX || (n->next_key != 0 && n->has_news);
}

void negotiator_propose(negotiator *n, uint64_t horizon)
{
    assert(n->phase == NEGOTIATOR_IDLE);
    proposal *p = (proposal *)n->exchange->record;
    memset(p, 0, sizeof *p);
    p->horizon = horizon;
    p->last_key = UINT64_MAX;
    p->newly_joined = can_join(n) ? n->exchange->comm.rank : -1;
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
    n->phase = NEGOTIATOR_EXCHANGING;
    n->sent_bytes = n->exchange->sent_bytes;
    exchange_start(n->exchange, proposal_bytes(p), proposal_merge, &n->lanes);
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
    n->sent_bytes = n->exchange->sent_bytes - n->sent_bytes;
    n->cursor = 0;
    n->next_key = merged->last_key + 1;
    if (merged->newly_joined >= 0)
        n->last_joined = merged->newly_joined;
    if (merged->flags & ALL_JOINED)
        n->joined = false;
    return DONE;
}

/* Position 0 is the blocking call's. The cache's slots follow, and then the list. */
static bool next_in_decision(negotiator *n, listed *out)
{
    const proposal *d = negotiator_decision(n);
    if (n->cursor++ == 0 && !(d->flags & SOME_NOT_BLOCKING)) {
        *out = (listed){BLOCKING_KEY, d->signature};
        return true;
    }
    size_t slots = (size_t)d->bitmap_words * 64;
    size_t at = n->cursor > 1 ? n->cursor - 2 : 0;
    while (at < slots && !(proposal_bitmap(d)[at / 64] >> at % 64 & 1))
        at++;
    n->cursor = at + 2;
    if (at < slots)
        *out = (listed){n->cache.slots[at].entry.key, n->cache.slots[at].signature};
    else if (at - slots < d->listed_count)
        *out = proposal_list(d)[at - slots];
    return at < slots + d->listed_count;
}

bool negotiator_next_match(negotiator *n, match *out)
{
    assert(n->phase == NEGOTIATOR_DECIDED);
    listed found = {0};
    if (!next_in_decision(n, &found))
        return false;
    bool is_join = negotiator_decision(n)->flags & ALL_JOINED;
    *out = (match){.key = found.key, .mismatched = found.signature == NO_SIGNATURE && !is_join};
    if (n->joined)
        return true;
    out->local = found.key == BLOCKING_KEY ? n->blocking
                                           : announcement_of(table_find(&n->unmatched, found.key));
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
