/* What the threads of a team do together when each works on items of its own. */
#ifndef COMPRESS_TEAM_H
#define COMPRESS_TEAM_H

#include "compress/items.h"

#include <hvd/lanes/lanes.h>

/* Unrolled, such loops take more registers than a GPU thread has. */
#define EACH_ITEM(i, count) NOT_UNROLLED EACH_IN_TEAM (i, 0, (size_t)(count))

/* The items from `first` up to `end`. */
typedef struct item_run {
    unsigned first, end;
} item_run;

/* This thread's, where the threads take consecutive runs. */
INLINE item_run team_run(unsigned count)
{
    unsigned each = (count + TEAM_THREADS - 1) / TEAM_THREADS;
    unsigned first = team_thread() * each;
    item_run mine = {first, first + each < count ? first + each : count};
    return mine;
}

/* Thread 0 stores the largest of all threads' numbers. */
INLINE void team_store_largest(double *to, double mine)
{
    TEAM_SHARED double largest[TEAM_THREADS];
    unsigned me = team_thread();
    largest[me] = mine;
    for (unsigned half = TEAM_THREADS / 2; half > 0; half /= 2) {
        team_sync();
        if (me < half && largest[me + half] > largest[me])
            largest[me] = largest[me + half];
    }
    if (me == 0)
        *to = largest[0];
}

typedef struct team_sums {
    uint32_t before; /* over the threads ahead of this one */
    uint32_t all;
} team_sums;

#ifdef TARGET_CUDA

/* Also a barrier. */
INLINE team_sums team_scan(uint32_t x)
{
    TEAM_SHARED uint32_t of_warp[TEAM_WARPS];
    unsigned warp = team_warp();
    uint32_t through = w_scan(w_splat(x)).part[0];
    team_sync();
    if (first_lane(0) == LANES - 1)
        of_warp[warp] = through;
    team_sync();
    uint32_t theirs = first_lane(0) < TEAM_WARPS ? of_warp[first_lane(0)] : 0;
    team_sums sums = {through - x + w_sum(w_splat(first_lane(0) < warp ? theirs : 0)),
                      w_sum(w_splat(theirs))};
    return sums;
}

// clang-format off
INLINE uint32_t atomic_add(uint32_t *to, uint32_t x) { return atomicAdd(to, x); }
INLINE void atomic_or(uint32_t *to, uint32_t bits) { atomicOr(to, bits); }
INLINE void atomic_xor(uint32_t *to, uint32_t bits) { atomicXor(to, bits); }
// clang-format on

#else

INLINE team_sums team_scan(uint32_t x)
{
    team_sums sums = {0, x};
    return sums;
}

// clang-format off
INLINE uint32_t atomic_add(uint32_t *to, uint32_t x) { return (*to += x) - x; }
INLINE void atomic_or(uint32_t *to, uint32_t bits) { *to |= bits; }
INLINE void atomic_xor(uint32_t *to, uint32_t bits) { *to ^= bits; }
// clang-format on

#endif

// clang-format off
#ifdef __CUDACC__
INLINE unsigned bit_count(uint64_t bits) { return (unsigned)__popcll(bits); }
INLINE unsigned lowest_bit(uint64_t bits) { return (unsigned)__ffsll((long long)bits) - 1; }
#else
INLINE unsigned bit_count(uint64_t bits) { return (unsigned)__builtin_popcountll(bits); }
INLINE unsigned lowest_bit(uint64_t bits) { return (unsigned)__builtin_ctzll(bits); }
#endif
// clang-format on

#endif
