/* The levels of the q codecs. A cubic each way stands in for a table of Lloyd-Max levels.
 *
 * A unit Gaussian y, held within `reach`, has the position y (to_1 + to_3 y^2). A level stands at
 * each half-integer position u up to `middle`, and is u (from_1 + from_3 u^2). */
#ifndef COMPRESS_COMPANDER_H
#define COMPRESS_COMPANDER_H

#include <hvd/block.h>

enum { MAX_WIDTH = 14 }; /* bits a value */

typedef struct compander {
    float reach, to_1, to_3, from_1, from_3, middle;
} compander;

/* By width, for rounding to the nearest level. The numbers minimise the squared error, which is
 * given beside them. */
CONSTANT compander companders[MAX_WIDTH + 1] = {
    {0, 0, 0, 0, 0, 0},
    {0.4F, 1.25F, 0, 1.59577F, 0, 0.5F},                                /* 0.363 */
    {1.53639F, 1.04801F, -0.0303756F, 0.892887F, 0.0506925F, 1.5F},     /* 0.117 */
    {2.60676F, 2.01398F, -0.0987928F, 0.474517F, 0.0112695F, 3.5F},     /* 0.0347 */
    {2.86151F, 3.5621F, -0.114934F, 0.269453F, 1.45304e-3F, 7.5F},      /* 0.0100 */
    {3.19018F, 6.22168F, -0.133928F, 0.157182F, 1.57946e-4F, 15.5F},    /* 2.98e-3 */
    {3.51113F, 10.9916F, -0.163861F, 0.0899666F, 1.71807e-5F, 31.5F},   /* 8.92e-4 */
    {3.80009F, 19.6511F, -0.203657F, 0.0506123F, 1.85702e-6F, 63.5F},   /* 2.65e-4 */
    {4.06931F, 35.5686F, -0.255837F, 0.028042F, 1.98651e-7F, 127.5F},   /* 7.80e-5 */
    {4.3265F, 65.1283F, -0.324468F, 0.0153356F, 2.09882e-8F, 255.5F},   /* 2.26e-5 */
    {4.57536F, 120.475F, -0.414662F, 8.29572e-3F, 2.18616e-9F, 511.5F}, /* 6.47e-6 */
    {4.81768F, 224.809F, -0.53264F, 4.44703e-3F, 2.24127e-10F, 1023.5F},
    {5.05427F, 422.628F, -0.686021F, 2.36586e-3F, 2.25892e-11F, 2047.5F},
    {5.2855F, 799.555F, -0.884126F, 1.25063e-3F, 2.23694e-12F, 4095.5F},
    {5.51135F, 1520.88F, -1.13859F, 6.57496e-4F, 2.17672e-13F, 8191.5F},
};

INLINE floats odd_cubic(floats x, float linear, float cubic)
{
    return f_mul(x, f_fma(f_mul(x, x), f_splat(cubic), f_splat(linear)));
}

/* Codes count the levels from the lowest. */
INLINE floats position_of_code(words code, const compander *c)
{
    return f_sub(w_to_floats(code), f_splat(c->middle));
}

INLINE floats level_of(words code, const compander *c, float scale)
{
    return odd_cubic(position_of_code(code, c), c->from_1 * scale, c->from_3 * scale);
}

INLINE words nearest_code(floats y, const compander *c)
{
    floats held = f_clamp(y, c->reach);
    floats slope = f_fma(f_mul(held, held), f_splat(c->to_3), f_splat(c->to_1));
    return f_round(f_fma(held, slope, f_splat(c->middle)));
}

/* Adds y times the code's level. The level itself is never made, which shortens a CPU's chain of
 * work. */
INLINE floats add_overlap(floats overlap, floats y, words code, const compander *c)
{
    floats u = position_of_code(code, c);
    floats slope = f_fma(f_mul(u, u), f_splat(c->from_3), f_splat(c->from_1));
    return f_fma(f_mul(u, y), slope, overlap);
}

#endif
