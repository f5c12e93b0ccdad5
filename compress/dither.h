/* Dithering: a block's magnitudes, as shares of one scale, rounded at random to a few levels.
 *
 * A code is a level's number from 0 to `levels`, with the sign as its top bit. */
#ifndef COMPRESS_DITHER_H
#define COMPRESS_DITHER_H

#include "compress/quantiser.h"

#include <math.h>

#define KEEPS_NON_FINITE /* such a block's scale is NaN */

enum { PEAK_LOW = -30, PEAK_HIGH = 64 };

/* Level k is k / levels of the scale, or if natural, 2^(k - levels) of it. Level 0 is zero. */
typedef struct ladder {
    unsigned levels;
    bool natural;
} ladder;

INLINE record ladder_record(ladder l)
{
    record shape = {bit_length(l.levels) + 1, 1};
    return shape;
}

/* Where a share stands among the levels' numbers, in proportion between two of them. */
INLINE floats height_of(floats share, ladder l)
{
    if (!l.natural)
        return f_scale(share, (float)l.levels);
    /* From 1 up, a float's bits rise in just that way. */
    floats x = f_scale(share, float_power((int)l.levels - 1));
    floats above_one = f_scale(w_to_floats(w_sub(f_bits(x), w_splat(126U << 23))), 0x1p-23F);
    return f_max(f_min(x, f_splat(1)), above_one);
}

INLINE floats share_of(words level, ladder l)
{
    if (!l.natural)
        return f_div(w_to_floats(level), f_splat((float)l.levels));
    words power = w_left(w_add(level, w_splat(127 - l.levels)), 23);
    return w_as_floats(w_and(power, w_above(level, w_splat(0))));
}

/* The largest magnitude; NaN if any is not finite. */
INLINE float peak_of(block x)
{
    uint32_t largest = w_largest(block_peaks(x));
    return float_of(largest < INFINITY_BITS ? largest : NAN_BITS);
}

/* The L2 norm over the peak, whose squares can neither overflow nor all vanish. */
INLINE float norm_in_peaks(block x, float peak)
{
    EACH_ROW (r)
        x.row[r] = f_div(x.row[r], f_splat(peak));
    return sqrtf(block_energy(x));
}

/* Magnitudes beyond `scale` are clipped to it. */
INLINE void dither(const group *g, unsigned b, block x, float scale, ladder l, uint8_t *encoded)
{
    record shape = ladder_record(l);
    float divisor = scale;
    if (RARELY(!(scale > 0))) {
        x = block_splat(0);
        divisor = 1;
    }
    codes c;
    EACH_ROW (r) {
        floats size = f_min(w_as_floats(f_magnitude(x.row[r])), f_splat(divisor));
        words level = round_at_random(height_of(f_div(size, f_splat(divisor)), l), g, b, r);
        c.row[r] = w_or(level, w_left(w_right(f_bits(x.row[r]), 31), shape.width - 1));
    }
    codes_store(encoded + codes_at(shape, b), c, shape.width);
    scale_store(encoded, shape, b, 0, scale);
    pad_group(encoded, shape, b, g);
}

INLINE block undither(unsigned b, ladder l, const uint8_t *encoded)
{
    record shape = ladder_record(l);
    float scale = scale_load(encoded, shape, b, 0);
    codes c = codes_load(encoded + codes_at(shape, b), shape.width);
    block x;
    EACH_ROW (r) {
        floats size = f_scale(share_of(w_mask(c.row[r], (1U << (shape.width - 1)) - 1), l), scale);
        words sign = w_left(w_right(c.row[r], shape.width - 1), 31);
        x.row[r] = w_as_floats(w_or(f_bits(size), sign));
    }
    return x;
}

#ifdef TARGET_SCALAR
/* The most variance that even steps of the peak add, relative to a block's energy. A value's is at
 * most a quarter of the step squared, and at most the step times its magnitude. */
INLINE double variance_of_steps(double step)
{
    double fine = BLOCK / 4.0 * step * step;
    double coarse = 5.64 * step; /* half the root of BLOCK - 1 */
    return fine < coarse ? fine : coarse;
}
#endif

#endif
