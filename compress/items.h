/* For kernels in which each thread works on items of its own, and not as a lane. */
#ifndef COMPRESS_ITEMS_H
#define COMPRESS_ITEMS_H

#include <hvd/lanes/bits.h>

/* Inlined even in plain C, so that constant arguments give loops of their own. */
#ifdef TARGET_CUDA
#define SPECIALISED INLINE
#else
#define SPECIALISED EVERYWHERE
#endif

/* This thread's share of the items from `first` up to `end`, which counts in the type of `end`.
 * A thread meets the same items in every such loop. */
#define EACH_IN_TEAM(i, first, end) \
    for (__typeof__((end) + 0U) i = (first) + team_thread(); (i) < (end); (i) += TEAM_THREADS)

/* The same from 0, where no item depends on another, so that a CPU may vectorise. */
#define EACH_ELEMENT(i, count) INDEPENDENT EACH_IN_TEAM (i, 0, count)

/* Beyond this, the square of a number of grid steps says that the value is on the grid already. */
#define FAR_ON_GRID 0x1p102

SPECIALISED double get(const void *from, size_t i, bool doubles)
{
    return doubles ? ((const any_double *)from)[i] : ((const any_float *)from)[i];
}

SPECIALISED void put(void *to, size_t i, bool doubles, double x)
{
    if (doubles)
        ((any_double *)to)[i] = x;
    else
        ((any_float *)to)[i] = (float)x;
}

#endif
