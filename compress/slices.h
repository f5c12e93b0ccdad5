/* How a call's elements are cut into slices, and which of them a rank drives.
 *
 * Slices start on block bounds, and the last partial block belongs to the last one. They follow
 * from the count and the layout alone, so state that is kept by slice suits every schedule. */
#ifndef COMPRESS_SLICES_H
#define COMPRESS_SLICES_H

#include <hvd/job.h>

/* A run of elements. */
typedef struct span {
    size_t first, count;
} span;

/* The index-th of `ways` nearly equal runs of whole blocks; the last takes what is left over. */
EVERYWHERE span span_share(span whole, int index, int ways)
{
    size_t at = (size_t)index;
    size_t each = whole.count / BLOCK / (size_t)ways;
    size_t longer = whole.count / BLOCK % (size_t)ways;
    span share = {whole.first + BLOCK * (at * each + (at < longer ? at : longer)),
                  BLOCK * (each + (at < longer)) + (index == ways - 1 ? whole.count % BLOCK : 0)};
    return share;
}

/* No share of `count` elements is longer. */
EVERYWHERE size_t span_longest_share(size_t count, int ways)
{
    span whole = {0, count};
    size_t first = span_share(whole, 0, ways).count;
    size_t last = span_share(whole, ways - 1, ways).count;
    return first > last ? first : last;
}

typedef struct slicing {
    size_t count;
    int slices;
    int local_rank, local_size;
} slicing;

#define EACH_DRIVEN(slice, cut) \
    for (int slice = (cut).local_rank; (slice) < (cut).slices; (slice) += (cut).local_size)

EVERYWHERE span slice_span(slicing cut, int slice)
{
    span whole = {0, cut.count};
    return span_share(whole, slice, cut.slices);
}

/* A rank holds its state, such as a residual, as one array with the slices that it drives in turn.
 * This is where one of them starts in that array: always on a block bound, and the same with
 * or without the last partial block. */
EVERYWHERE size_t slice_held_at(slicing cut, int slice)
{
    size_t stride = (cut.count / BLOCK / (size_t)cut.slices + 1) * BLOCK;
    return (size_t)(slice / cut.local_size) * stride;
}

/* The length of that array. */
EVERYWHERE size_t slices_held(slicing cut)
{
    size_t end = 0;
    EACH_DRIVEN (slice, cut)
        end = slice_held_at(cut, slice + cut.local_size);
    return end;
}

#endif
