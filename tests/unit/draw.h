/* Seeded random numbers, so that a failing property test fails again. */
#ifndef TESTS_UNIT_DRAW_H
#define TESTS_UNIT_DRAW_H

#include "src/base/hash.h"

#include <math.h>

static inline uint64_t draw(uint64_t *state)
{
    return hash_word(hash_word(0, ++*state), 0);
}

static inline double draw_uniform(uint64_t *state)
{
    return ((double)(draw(state) >> 11) + 0.5) * 0x1p-53;
}

static inline double draw_gaussian(uint64_t *state)
{
    double radius = sqrt(-2 * log(draw_uniform(state)));
    return radius * cos(2 * M_PI * draw_uniform(state));
}

#endif
