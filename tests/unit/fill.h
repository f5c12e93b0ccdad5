/* Seeded floats that are hard on a codec. */
#ifndef TESTS_UNIT_FILL_H
#define TESTS_UNIT_FILL_H

#include "tests/unit/draw.h"

#include <hvd/lanes/bits.h>

static inline void fill_one(void *values, size_t i, hvd_type type, double value)
{
    float narrow = canonical_float((float)value);
    if (type == HVD_FLOAT64)
        ((double *)values)[i] = value;
    else if (type == HVD_FLOAT32)
        ((float *)values)[i] = (float)value;
    else
        ((uint16_t *)values)[i] =
            (uint16_t)(type == HVD_FLOAT16 ? half_of(narrow) : bfloat_of(narrow));
}

/* Blocks of every character, around a magnitude anywhere in the type's range. Unless they
 * are to be `finite`, some have an Inf or a NaN, and some have scattered zeros. */
static inline void fill(void *values, size_t count, hvd_type type, bool finite, uint64_t *seed)
{
    static const int reach[] = {[HVD_FLOAT32] = 120, 1015, 9, 120};
    int centre = draw(seed) % 2 ? 0 : (int)(draw(seed) % (2 * reach[type] + 20)) - reach[type] - 20;
    int spread = 1 << draw(seed) % 8;
    for (size_t first = 0; first < count; first += BLOCK) {
        double size = ldexp(1, centre - (int)(draw(seed) % spread));
        uint64_t character = draw(seed) % 16;
        for (size_t i = 0; i < BLOCK; i++) {
            double value = character == 0 ? 1 : draw_gaussian(seed) + (character % 7 == 4 ? 5 : 0);
            bool zero = character == 1 || (character == 2 && draw(seed) % 32) ||
                        (!finite && character >= 10 && draw(seed) % 256 < 6U << (character - 10));
            fill_one(values, first + i, type, zero ? 0 : value * size);
        }
        if (!finite && character == 3) {
            size_t place = first + draw(seed) % BLOCK;
            fill_one(values, place, type, draw(seed) % 2 ? -NAN : INFINITY);
        }
    }
}

#endif
