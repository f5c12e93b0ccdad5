/* The lanes for any processor, as eight of the compiler's own vectors. It makes those into whatever
 * registers the processor is sure to have, such as SSE2's, or into plain numbers. */
#ifndef HVD_LANES_PLAIN_H
#define HVD_LANES_PLAIN_H

#include <hvd/lanes/bits.h>

#include <math.h>

enum { PARTS = 8, PART_LANES = 4 };

#define FOUR(type) type __attribute__((vector_size(PART_LANES * sizeof(type))))
#define AS_FOUR(type, x) __builtin_convertvector(x, FOUR(type))
#define LOAD_FOUR(type, from)                                                                     \
    ((word_part){((const type *)(from))[0], ((const type *)(from))[1], ((const type *)(from))[2], \
                 ((const type *)(from))[3]})

typedef FOUR(float) float_part;
typedef FOUR(uint32_t) word_part;
typedef FOUR(int32_t) signed_part;
typedef float_part UNALIGNED any_float_part;
typedef word_part UNALIGNED any_word_part;

#include <hvd/lanes/types.h>

#define part_f_splat(x) ((float_part){x, x, x, x})
#define part_f_load(from) (*(const any_float_part *)(from))
#define part_f_store(to, x) (*(any_float_part *)(to) = (x))
#define part_f_add(a, b) ((a) + (b))
#define part_f_sub(a, b) ((a) - (b))
#define part_f_mul(a, b) ((a) * (b))
#define part_f_div(a, b) ((a) / (b))
#define part_f_bits(x) ((word_part)(x))
#define part_f_round(x) (part_f_bits((x) + 0x1.8p23F) - bits_of(0x1.8p23F))

#define part_w_splat(x) ((word_part){x, x, x, x})
#define part_w_load(from) (*(const any_word_part *)(from))
#define part_w_load16(from) LOAD_FOUR(any_u16, from)
#define part_w_load8(from) LOAD_FOUR(uint8_t, from)
#define part_w_store(to, x) (*(any_word_part *)(to) = (x))
#define part_w_add(a, b) ((a) + (b))
#define part_w_sub(a, b) ((a) - (b))
#define part_w_mul(a, b) ((a) * (b))
#define part_w_and(a, b) ((a) & (b))
#define part_w_or(a, b) ((a) | (b))
#define part_w_xor(a, b) ((a) ^ (b))
#define part_w_above(a, b) ((word_part)((signed_part)(a) > (signed_part)(b)))
#define part_w_left(x, bits) ((x) << (bits))
#define part_w_right(x, bits) ((x) >> (bits))
#define part_w_right_by(x, bits) ((x) >> (bits))
#define part_w_as_floats(x) ((float_part)(x))
#define part_w_to_floats(x) AS_FOUR(float, (signed_part)(x))
#define part_w_last(x) part_w_splat((x)[3])
#define part_w_after(before, x) ((word_part){(before)[3], (x)[0], (x)[1], (x)[2]})
#define part_w_sum(x) ((x)[0] + (x)[1] + (x)[2] + (x)[3])
#define part_f_sum(x) ((x)[0] + (x)[2] + ((x)[1] + (x)[3]))

/* What has no operator is a loop over lane `i`, which the compiler vectorises. */
#define BY_LANE(name, parameters, lane)           \
    EVERYWHERE float_part name parameters         \
    {                                             \
        float made[PART_LANES];                   \
        NOT_UNROLLED                              \
        for (unsigned i = 0; i < PART_LANES; i++) \
            made[i] = (lane);                     \
        return part_f_load(made);                 \
    }

BY_LANE(part_f_min, (float_part a, float_part b), a[i] < b[i] ? a[i] : b[i])
BY_LANE(part_f_max, (float_part a, float_part b), a[i] > b[i] ? a[i] : b[i])
BY_LANE(part_f_sqrt, (float_part x), sqrtf(x[i]))
BY_LANE(part_f_load_half, (const void *from), float_of_half(((const any_u16 *)from)[i]))
BY_LANE(part_f_fma, (float_part a, float_part b, float_part c), fmaf(a[i], b[i], c[i]))

EVERYWHERE void part_f_store_half(void *to, float_part x)
{
    NOT_UNROLLED
    for (unsigned i = 0; i < PART_LANES; i++)
        ((any_u16 *)to)[i] = (uint16_t)half_of(x[i]);
}

EVERYWHERE word_part part_w_max(word_part a, word_part b)
{
    return b ^ (part_w_above(a, b) & (a ^ b));
}

EVERYWHERE word_part part_w_min(word_part a, word_part b)
{
    return a ^ (part_w_above(a, b) & (a ^ b));
}

EVERYWHERE uint32_t part_w_largest(word_part x)
{
    x = part_w_max(x, (word_part){x[2], x[3], x[0], x[1]});
    return part_w_max(x, (word_part){x[1], x[0], x[3], x[2]})[0];
}

EVERYWHERE unsigned part_w_chosen(word_part mask)
{
    word_part bits = (word_part)((signed_part)mask >> 31) & (word_part){1, 2, 4, 8};
    bits |= (word_part){bits[2], bits[3], bits[0], bits[1]};
    return bits[0] | bits[1];
}

EVERYWHERE float_part part_butterfly(float_part x, unsigned distance)
{
    if (distance == 1)
        return (float_part){x[1], x[0], x[3], x[2]} + x * (float_part){1, -1, 1, -1};
    return (float_part){x[2], x[3], x[0], x[1]} + x * (float_part){1, 1, -1, -1};
}

EVERYWHERE float_part part_flip(float_part x, uint32_t bits)
{
    word_part chosen = (word_part)((part_w_splat(bits) & (word_part){1, 2, 4, 8}) != 0);
    return part_w_as_floats(part_f_bits(x) ^ chosen << 31);
}

EVERYWHERE word_part part_w_scan(word_part x)
{
    x += (word_part){0, x[0], x[1], x[2]};
    return x + (word_part){0, 0, x[0], x[1]};
}

#include <hvd/lanes/registers.h>

#ifndef __FP_FAST_FMAF
#define LANES_FMA

typedef FOUR(uint64_t) long_part;

#define DOUBLES(x, p) AS_FOUR(double, (x)->part[p])

/* For sums that may have been rounded twice. Those of short numbers often land half way, but a
 * double then holds them whole. */
APART void mend_fma(floats *rounded, const floats *a, const floats *b, const floats *c)
{
    NOT_UNROLLED
    for (unsigned p = 0; p < PARTS; p++) {
        FOUR(double) product = DOUBLES(a, p) * DOUBLES(b, p), addend = DOUBLES(c, p);
        FOUR(double) sum = product + addend;
        long_part lost = (long_part)(sum - product - addend) | (long_part)(sum - addend - product);
        if (RARELY((lost[0] | lost[1] | lost[2] | lost[3]) << 1))
            rounded->part[p] = part_f_fma(a->part[p], b->part[p], c->part[p]);
    }
}

/* Without an instruction, fmaf is a slow call. A double holds the product exactly, and rounding the
 * sum twice differs from rounding it once only if the first lands half way between two floats. The
 * double's low bits show that, except among the subnormal floats. */
APART void fma_in_doubles(floats *restrict rounded, const floats *a, const floats *b,
                          const floats *c)
{
    signed_part doubtful = {0};
    EACH_PART (p) {
        FOUR(double) sum = DOUBLES(a, p) * DOUBLES(b, p) + DOUBLES(c, p);
        rounded->part[p] = AS_FOUR(float, sum);
        word_part dropped = AS_FOUR(uint32_t, (long_part)sum) << 3;
        /* As signed numbers, the subnormal magnitudes are now the lowest, and zero the highest. */
        signed_part size = (signed_part)((part_f_bits(rounded->part[p]) << 1) + MAGNITUDE_BITS);
        doubtful |= (dropped == SIGN_BIT) | (size < INT32_MIN + (1 << 24));
    }
    if (RARELY(part_w_chosen((word_part)doubtful)))
        mend_fma(rounded, a, b, c);
}

EVERYWHERE floats f_fma(floats a, floats b, floats c)
{
    floats rounded;
    fma_in_doubles(&rounded, &a, &b, &c);
    return rounded;
}
#endif

INLINE uint32_t f_signs(floats x)
{
    words bits;
    EACH_PART (p)
        bits.part[p] = part_f_bits(x.part[p]);
    return w_ballot(bits);
}

INLINE void w_store16(void *to, words x)
{
    NOT_UNROLLED
    for (unsigned lane = 0; lane < 32; lane++)
        ((any_u16 *)to)[lane] = (uint16_t)((const any_u32 *)&x)[lane];
}

INLINE void w_store8(void *to, words x)
{
    NOT_UNROLLED
    for (unsigned lane = 0; lane < 32; lane++)
        ((uint8_t *)to)[lane] = (uint8_t)((const any_u32 *)&x)[lane];
}

INLINE void w_store4(void *to, words x)
{
    const any_u32 *lanes = (const any_u32 *)&x;
    NOT_UNROLLED
    for (unsigned lane = 0; lane < 16; lane++)
        ((uint8_t *)to)[lane] = (uint8_t)((lanes[lane] & 15) | lanes[lane + 16] << 4);
}

#endif
