#include "src/negotiate/proposal.h"

#include <stdlib.h>
#include <string.h>

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static int common_shift(int a, int b)
{
    if (a == ANY_SHIFT || b == ANY_SHIFT)
        return a == ANY_SHIFT ? b : a;
    if (a * b <= 0)
        return 0;
    return abs(a) < abs(b) ? a : b;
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

static void reduce(lane_set lanes, exact_job job, const void *lower, const void *higher)
{
    job.first.data = lower;
    job.last.data = higher;
    if (job.count > 0)
        exact_kernels[lanes](&job, NULL);
}

static listed merge_listed(lane_set lanes, listed x, listed y)
{
    if (x.signature != y.signature)
        return (listed){.key = x.key, .signature = NO_SIGNATURE};
    reduce(lanes, exact_job_for(x.eager_count, x.eager_op, x.eager_type, x.eager), x.eager,
           y.eager);
    return x;
}

static void intersect_lists(lane_set lanes, view a, view b, proposal *out)
{
    listed *kept = proposal_list(out);
    out->listed_count = 0;
    for (size_t i = 0, j = 0; i < a.listed_count && j < b.listed_count;) {
        listed x = a.list[i];
        listed y = b.list[j];
        if (x.key == y.key)
            kept[out->listed_count++] = merge_listed(lanes, x, y);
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
    reduce(lanes, exact_job_for(out->eager_count, out->eager_op, out->eager_type, out->arrays),
           a.eager, b.eager);
    out->bitmap_words = (uint8_t)smaller(a.bitmap_words, b.bitmap_words);
    for (size_t i = 0; i < out->bitmap_words; i++)
        proposal_bitmap(out)[i] = a.bitmap[i] & b.bitmap[i];
    intersect_lists(lanes, a, b, out);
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
    int link_shift = common_shift(a->link_shift, b->link_shift);

    if ((a->flags | b->flags) & ALL_JOINED) {
        const proposal *active = a->flags & ALL_JOINED ? b : a;
        memmove(merged, active, proposal_bytes(active));
    } else {
        intersect(*(const lane_set *)lanes, view_of(a), view_of(b), merged);
    }
    merged->flags = (uint8_t)flags;
    merged->horizon = horizon;
    merged->last_key = last_key;
    merged->newly_joined = newly_joined;
    merged->link_shift = (int8_t)link_shift;
    return proposal_bytes(merged);
}
