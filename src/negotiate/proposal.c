#include "src/negotiate/proposal.h"

#include <string.h>

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Where a proposal's arrays were before the merge, which overwrites one of the two. */
typedef struct view {
    uint64_t signature;
    const void *eager;
    const uint64_t *bitmap;
    const listed *list;
    size_t bitmap_words, listed_count;
} view;

static view view_of(const proposal *p)
{
    return (view){p->signature,     p->arrays,       proposal_bitmap(p),
                  proposal_list(p), p->bitmap_words, p->listed_count};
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

/* No array grows, so each can be written over the one that it is made from. */
static void intersect(lane_set lanes, view a, view b, proposal *out)
{
    out->signature = a.signature == b.signature ? a.signature : NO_SIGNATURE;
    if (out->signature == NO_SIGNATURE)
        out->eager_count = 0;
    if (out->eager_count > 0) {
        exact_job job =
            exact_job_for(out->eager_count, out->eager_op, out->eager_type, out->arrays);
        job.first.data = a.eager;
        job.last.data = b.eager;
        exact_kernels[lanes](&job, NULL);
    }
    out->bitmap_words = (uint16_t)smaller(a.bitmap_words, b.bitmap_words);
    for (size_t i = 0; i < out->bitmap_words; i++)
        proposal_bitmap(out)[i] = a.bitmap[i] & b.bitmap[i];
    intersect_lists(a, b, out);
}

size_t proposal_merge(void *lanes, const void *lower, const void *higher, void *out)
{
    const proposal *a = lower;
    const proposal *b = higher;
    proposal *merged = out;
    unsigned flags = ((a->flags | b->flags) & ~ALL_JOINED) | (a->flags & b->flags & ALL_JOINED);
    uint64_t horizon = a->horizon > b->horizon ? a->horizon : b->horizon;
    uint64_t last_key = smaller(a->last_key, b->last_key);
    int32_t newly_joined = a->newly_joined > b->newly_joined ? a->newly_joined : b->newly_joined;

    if ((a->flags | b->flags) & ALL_JOINED) {
        const proposal *active = a->flags & ALL_JOINED ? b : a;
        memmove(merged, active, proposal_bytes(active));
    } else {
        intersect(*(const lane_set *)lanes, view_of(a), view_of(b), merged);
    }
    merged->flags = (uint16_t)flags;
    merged->horizon = horizon;
    merged->last_key = last_key;
    merged->newly_joined = newly_joined;
    return proposal_bytes(merged);
}
