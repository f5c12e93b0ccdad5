/* Where a block's zeros are. A codec that would turn them into noise sends their places, since an
 * optimiser such as Adam makes a full step of any noise. */
#ifndef COMPRESS_ZEROS_H
#define COMPRESS_ZEROS_H

#include "compress/team.h"

#include <hvd/block.h>

/* A set of places in a block, a bit for each. */
typedef struct bitmap {
    uint64_t low, high;
} bitmap;

INLINE uint32_t bitmap_row(bitmap set, unsigned r)
{
    return (uint32_t)((r < 2 ? set.low : set.high) >> r % 2 * LANES);
}

INLINE bitmap bitmap_of_rows(const any_u32 rows[ROWS])
{
    bitmap set = {(uint64_t)rows[1] << LANES | rows[0], (uint64_t)rows[3] << LANES | rows[2]};
    return set;
}

INLINE unsigned bitmap_count(bitmap set)
{
    return bit_count(set.low) + bit_count(set.high);
}

INLINE bitmap bitmap_inverse(bitmap set)
{
    bitmap inverse = {~set.low, ~set.high};
    return inverse;
}

/* Only the low bits of `place` count. */
INLINE bitmap bitmap_with(bitmap set, unsigned place)
{
    uint64_t bit = (uint64_t)1 << place % 64;
    bitmap more = {set.low | (place & 64 ? 0 : bit), set.high | (place & 64 ? bit : 0)};
    return more;
}

/* Removes the lowest place and returns it. The last one stays, so that a list can be padded. */
INLINE unsigned bitmap_next(bitmap *set)
{
    unsigned place = set->low ? lowest_bit(set->low) : 64 + lowest_bit(set->high);
    bitmap rest = {set->low & (set->low - 1), set->low ? set->high : set->high & (set->high - 1)};
    if (rest.low | rest.high)
        *set = rest;
    return place;
}

INLINE bool has_zero(block x)
{
    words least = w_min(w_min(f_magnitude(x.row[0]), f_magnitude(x.row[1])),
                        w_min(f_magnitude(x.row[2]), f_magnitude(x.row[3])));
    return w_any(w_above(w_splat(1), least));
}

INLINE bitmap zeros_of(block x)
{
    uint32_t rows[ROWS];
    EACH_ROW (r)
        rows[r] = w_ballot(w_above(w_splat(1), f_magnitude(x.row[r])));
    return bitmap_of_rows(rows);
}

INLINE block block_cleared(block x, bitmap zeros)
{
    EACH_ROW (r)
        x.row[r] = w_as_floats(w_and(f_bits(x.row[r]), w_chosen(~bitmap_row(zeros, r))));
    return x;
}

/* Declares room for a block. On a GPU all its uses share one array, as shared memory is short. */
#ifdef TARGET_CUDA
INLINE float *warp_room(void)
{
    TEAM_SHARED float rooms[TEAM_WARPS][BLOCK];
    return rooms[team_warp()];
}
#define WARP_ROOM(name) float *name = warp_room()
#else
#define WARP_ROOM(name) TEAM_SHARED float name[BLOCK]
#endif

/* Moves the values that are not zeros to the front of the block. */
INLINE block block_compacted(block x, bitmap zeros)
{
    WARP_ROOM(room);
    block_store(room, HVD_FLOAT32, block_splat(0));
    unsigned used = 0;
    EACH_ROW (r) {
        f_compress(room + used, x.row[r], ~bitmap_row(zeros, r));
        used += bit_count(~bitmap_row(zeros, r));
    }
    return block_load(room, HVD_FLOAT32);
}

/* Puts them back, with zeros between. */
INLINE block block_expanded(block x, bitmap zeros)
{
    WARP_ROOM(room);
    block_store(room, HVD_FLOAT32, x);
    unsigned used = 0;
    EACH_ROW (r) {
        x.row[r] = f_expand(room + used, ~bitmap_row(zeros, r));
        used += bit_count(~bitmap_row(zeros, r));
    }
    return x;
}

#endif
