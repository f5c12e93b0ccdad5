/* What the quantisers that treat each block alone have in common: a layout, and ways to round. */
#ifndef COMPRESS_QUANTISER_H
#define COMPRESS_QUANTISER_H

#include <hvd/codes.h>
#include <hvd/stateless.h>

/* A group is a record for each block: its codes, then its scales as floats. */
typedef struct record {
    unsigned width, scales;
} record;

INLINE size_t records_bytes(record shape, size_t blocks)
{
    return blocks * ((size_t)shape.width * UNIT + shape.scales * sizeof(float));
}

INLINE size_t codes_at(record shape, unsigned b)
{
    return records_bytes(shape, b);
}

INLINE size_t scale_at(record shape, unsigned b, unsigned which)
{
    return codes_at(shape, b) + (size_t)shape.width * UNIT + which * sizeof(float);
}

INLINE float scale_load(const uint8_t *encoded, record shape, unsigned b, unsigned which)
{
    return *(const any_float *)(encoded + scale_at(shape, b, which));
}

INLINE void scale_store(uint8_t *encoded, record shape, unsigned b, unsigned which, float scale)
{
    *(any_float *)(encoded + scale_at(shape, b, which)) = scale;
}

/* With the last block, writes the zeros that round the group up. */
INLINE void pad_group(uint8_t *encoded, record shape, unsigned b, const group *g)
{
    if (RARELY(b + 1 == g->blocks))
        for (size_t used = records_bytes(shape, g->blocks); used % GROUP_ALIGN != 0; used++)
            encoded[used] = 0;
}

/* Of a number from 1 to 2^24. */
INLINE unsigned bit_length(unsigned number)
{
    return (bits_of((float)number) >> 23) - 126;
}

/* These two take values from 0 to 2^22. */
INLINE words round_down(floats x)
{
    words nearest = f_round(x);
    return w_add(nearest, w_above(f_bits(w_to_floats(nearest)), f_magnitude(x)));
}

/* Rounds row `r` of block `b` up or down, with the odds that make the mean right. */
INLINE words round_at_random(floats x, const group *g, unsigned b, unsigned r)
{
    words below = round_down(x);
    floats odds = f_sub(x, w_to_floats(below));
    return w_sub(below, w_above(f_magnitude(odds), f_bits(f_uniform(g->seed, g->position + b, r))));
}

#ifdef TARGET_SCALAR
/* A limit for errors whose mean is at most `expected`. Few blocks can stray far from it. */
INLINE double allow_for_chance(double expected, size_t blocks)
{
    return expected * (1.25 + 2 / (double)blocks);
}
#endif

#endif
