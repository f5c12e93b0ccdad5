/* A random rotation of a block, which makes its values look Gaussian. */
#ifndef COMPRESS_ROTATION_H
#define COMPRESS_ROTATION_H

#include <hvd/stages.h>

INLINE block flip_signs(block x, const group *g, unsigned b)
{
    EACH_ROW (r)
        x.row[r] = f_flip(x.row[r], random_bits(g->seed, g->position + b, r));
    return x;
}

/* There is no Hadamard matrix of order 3. This is a reflection, times the root of 3. */
INLINE block mix_three_rows(block x)
{
    floats sum = f_scale(f_add(f_add(x.row[0], x.row[1]), x.row[2]), 1.15470054F);
    EACH_ROW (r)
        x.row[r] = f_fma(x.row[r], f_splat(-1.73205081F), sum);
    return x;
}

/* Walsh-Hadamard over the first `rows`, whose followers are zeros and come out undefined. It is not
 * normalised: applied twice, it multiplies by the number of values. Two rows go side by side, so
 * that one's stage fills the other's latency; four would not fit a CPU's registers. */
INLINE block transform(block x, unsigned rows)
{
    UNROLLED
    for (unsigned r = 0; r < ROWS; r += 2) {
        UNROLLED
        for (unsigned stage = 0; stage < 3; stage++) {
            x.row[r] = f_butterfly(x.row[r], 1U << stage);
            x.row[r + 1] = f_butterfly(x.row[r + 1], 1U << stage);
        }
        x.row[r] = f_butterfly(f_butterfly(x.row[r], 8), 16);
        x.row[r + 1] = f_butterfly(f_butterfly(x.row[r + 1], 8), 16);
    }
    if (rows == 3)
        return mix_three_rows(x);
    floats sum_01 = f_add(x.row[0], x.row[1]), difference_01 = f_sub(x.row[0], x.row[1]);
    floats sum_23 = f_add(x.row[2], x.row[3]), difference_23 = f_sub(x.row[2], x.row[3]);
    block y = {{f_add(sum_01, sum_23), f_add(difference_01, difference_23), f_sub(sum_01, sum_23),
                f_sub(difference_01, difference_23)}};
    return y;
}

#endif
