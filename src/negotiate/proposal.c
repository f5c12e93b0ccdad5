#include "src/negotiate/proposal.h"

#include <string.h>

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* A proposal as it was, since the merge overwrites one. */
typedef struct view {
    uint64_t signature;
    const void *eager;
    const uint64_t *slots;
    const listed *list;
    size_t slot_words, listed_count;
} view;

static view view_of(const proposal *b)
{
    return (view){b->signature,     b->sections,   proposal_slots(b),
                  proposal_list(b), b->slot_words, b->listed_count};
}

static void intersect_lists(view a, view b, proposal *out)
{
    listed *kept = proposal_list(out);
    out->listed_count = 0;
    for (size_t i = 0, j = 0; i < a.listed_count && j < b.listed_count;) {
        listed x = a.list[i];
        listed y = b.list[j];
        if (x.key == y.key)
            kept[out->listed_count++] =
                (listed){x.key, x.signature == y.signature ? x.signature : NO_SIGNATURE};
        i += x.key <= y.key;
        j += y.key <= x.key;
    }
}

/* No section grows, so each can be written over the one that it is made from. */
static void intersect(lane_set lanes, view a, view b, proposal *out)
{
    out->signature = a.signature == b.signature ? a.signature : NO_SIGNATURE;
    if (out->signature == NO_SIGNATURE)
        out->eager_count = 0;
    if (out->eager_count > 0) {
        exact_job job =
            exact_job_for(out->eager_count, out->eager_op, out->eager_kind, out->sections);
        job.first.data = a.eager;
        job.last.data = b.eager;
        exact_kernels[lanes](&job, NULL);
    }
    out->slot_words = (uint16_t)smaller(a.slot_words, b.slot_words);
    for (size_t i = 0; i < out->slot_words; i++)
        proposal_slots(out)[i] = a.slots[i] & b.slots[i];
    intersect_lists(a, b, out);
}

size_t proposal_merge(void *lanes, const void *lower, const void *higher, void *out)
{
    const proposal *a = lower;
    const proposal *b = higher;
    proposal *merged = out;
    unsigned flags = ((a->flags | b->flags) & ~ALL_JOINED) | (a->flags & b->flags & ALL_JOINED);
    uint64_t horizon = a->horizon > b->horizon ? a->horizon : b->horizon;
    uint64_t upto = smaller(a->upto, b->upto);
    int32_t newly_joined = a->newly_joined > b->newly_joined ? a->newly_joined : b->newly_joined;

    if ((a->flags | b->flags) & ALL_JOINED) {
        const proposal *active = a->flags & ALL_JOINED ? b : a;
        memmove(merged, active, proposal_bytes(active));
    } else {
        intersect(*(const lane_set *)lanes, view_of(a), view_of(b), merged);
    }
    merged->flags = (uint16_t)flags;
    merged->horizon = horizon;
    merged->upto = upto;
    merged->newly_joined = newly_joined;
    return proposal_bytes(merged);
}

bool proposal_next(const proposal *b, const cache *known, size_t *cursor, listed *out)
{
    if ((*cursor)++ == 0 && !(b->flags & (SOME_NOT_BLOCKING | ALL_JOINED))) {
        *out = (listed){0, b->signature};
        return true;
    }
    size_t slots = (size_t)b->slot_words * 64;
    size_t at = *cursor > 1 ? *cursor - 2 : 0;
    while (at < slots && !(proposal_slots(b)[at / 64] >> at % 64 & 1))
        at++;
    *cursor = at + 2;
    if (at < slots)
        *out = (listed){known->slots[at].key, known->slots[at].signature};
    else if (at - slots < b->listed_count)
        *out = proposal_list(b)[at - slots];
    return at < slots + b->listed_count;
}
