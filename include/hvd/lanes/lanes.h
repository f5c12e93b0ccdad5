/* The lane layer: operations on 32 `floats` or 32-bit `words`, with the same bits on every device.
 *
 * A lane set holds the lanes in PARTS parts. It supplies the lane-by-lane operations on one part,
 * which this file lifts to all 32, and these, which cross lanes:
 *
 *   f_butterfly(x, d)   lanes i and i + d become their sum and their difference; d is 1 .. 16
 *   f_flip(x, bits)     negates lane i where bit i is set
 *   f_signs(x)          bit i is lane i's sign bit
 *   f_sum(x)            added by halves: lane i with i + 16, then with i + 8, ...
 *   w_sum, w_largest    over all lanes; comparisons of words are signed throughout
 *   w_any(mask)         whether w_above held in any lane
 *   w_ballot(mask)      bit i is set if it held in lane i
 *   w_scan(x)           inclusive prefix sums
 *   w_rotate(x)         lane i gets lane i - 1, and lane 0 lane 31
 *   w_store16, w_store8 the low bits of each lane
 *   w_store4            the low bits of lanes i and i + 16, as the low and high half of byte i
 *
 * One that has its own f_compress and f_expand defines LANES_COMPRESS, and one that has a whole
 * f_fma defines LANES_FMA.
 *
 * All lanes take the same branches. f_min and f_max are not for NaNs, nor for choosing among
 * zeros; f_round is for magnitudes under 2^22. */
#ifndef HVD_LANES_LANES_H
#define HVD_LANES_LANES_H

#include <hvd/lanes/target.h>

#if defined(TARGET_CUDA)
#include <hvd/lanes/warp.h>
#elif defined(BUILD_AVX2)
#include <hvd/lanes/avx2.h>
#elif defined(BUILD_AVX512)
#include <hvd/lanes/avx512.h>
#elif defined(BUILD_NEON)
#include <hvd/lanes/neon.h>
#else
#include <hvd/lanes/plain.h>
#endif

enum { LANES = 32 };

#ifndef IN_EACH_PART
#define IN_EACH_PART(statement) \
    EACH_PART (p)               \
        statement;
#endif

#define LIFT(result, name, parameters, ...)                     \
    INLINE result name parameters                               \
    {                                                           \
        result lifted;                                          \
        IN_EACH_PART(lifted.part[p] = part_##name(__VA_ARGS__)) \
        return lifted;                                          \
    }
#define LIFT_UNARY(result, name, type) LIFT(result, name, (type x), x.part[p])
#define LIFT_BINARY(type, name) LIFT(type, name, (type a, type b), a.part[p], b.part[p])
#define LIFT_LOAD(type, name, stored) \
    LIFT(type, name, (const void *from), (const char *)from + sizeof(stored) * first_lane(p))
#define LIFT_STORE(type, name, stored)                                                    \
    INLINE void name(void *to, type x)                                                    \
    {                                                                                     \
        IN_EACH_PART(part_##name((char *)to + sizeof(stored) * first_lane(p), x.part[p])) \
    }

LIFT(floats, f_splat, (float x), x)
LIFT_LOAD(floats, f_load, float)
LIFT_LOAD(floats, f_load_half, uint16_t)
LIFT_STORE(floats, f_store, float)
LIFT_STORE(floats, f_store_half, uint16_t)
LIFT_BINARY(floats, f_add)
LIFT_BINARY(floats, f_sub)
LIFT_BINARY(floats, f_mul)
LIFT_BINARY(floats, f_div)
LIFT_BINARY(floats, f_min)
LIFT_BINARY(floats, f_max)
#ifndef LANES_FMA
LIFT(floats, f_fma, (floats a, floats b, floats c), a.part[p], b.part[p], c.part[p])
#endif
LIFT_UNARY(floats, f_sqrt, floats)
LIFT_UNARY(words, f_bits, floats)
LIFT_UNARY(words, f_round, floats)

LIFT(words, w_splat, (uint32_t x), x)
LIFT_LOAD(words, w_load, uint32_t)
LIFT_LOAD(words, w_load16, uint16_t)
LIFT_LOAD(words, w_load8, uint8_t)
LIFT_STORE(words, w_store, uint32_t)
LIFT_BINARY(words, w_add)
LIFT_BINARY(words, w_sub)
LIFT_BINARY(words, w_mul)
LIFT_BINARY(words, w_and)
LIFT_BINARY(words, w_or)
LIFT_BINARY(words, w_xor)
LIFT_BINARY(words, w_min)
LIFT_BINARY(words, w_max)
LIFT_BINARY(words, w_above)    /* all ones where a > b */
LIFT_BINARY(words, w_right_by) /* each lane of a by its own count, which is under 32 */
LIFT(words, w_left, (words x, unsigned bits), x.part[p], bits)
LIFT(words, w_right, (words x, unsigned bits), x.part[p], bits)
LIFT_UNARY(floats, w_as_floats, words)
LIFT_UNARY(floats, w_to_floats, words)

INLINE words w_mask(words x, uint32_t bits)
{
    return w_and(x, w_splat(bits));
}

INLINE words w_select(words mask, words yes, words no)
{
    return w_xor(no, w_and(mask, w_xor(yes, no)));
}

INLINE floats f_scale(floats x, float factor)
{
    return f_mul(x, f_splat(factor));
}

INLINE floats f_clamp(floats x, float limit)
{
    return f_max(f_min(x, f_splat(limit)), f_splat(-limit));
}

/* Magnitudes as words, which order as the floats do, with NaN above infinity. */
INLINE words f_magnitude(floats x)
{
    return w_mask(f_bits(x), MAGNITUDE_BITS);
}

INLINE words w_index(void)
{
    words index;
    EACH_PART (p) {
        uint32_t lanes[PART_LANES];
        UNROLLED
        for (unsigned i = 0; i < PART_LANES; i++)
            lanes[i] = first_lane(p) + i;
        index.part[p] = part_w_load(lanes);
    }
    return index;
}

/* The mask of the lanes whose bit is set: the inverse of w_ballot. */
INLINE words w_chosen(uint32_t bits)
{
    return w_above(w_splat(0), f_bits(f_flip(f_splat(0), bits)));
}

INLINE words w_load4(const void *from)
{
    words x;
    EACH_PART (p) {
        word_part bytes = part_w_load8((const char *)from + first_lane(p) % 16);
        x.part[p] =
            first_lane(p) < 16 ? part_w_and(bytes, part_w_splat(15)) : part_w_right(bytes, 4);
    }
    return x;
}

/* Stores the low `bits` of each lane in 4 * bits bytes, as planes of 32, or of 16, 8 and 4 bits.
 * `bits` is a multiple of 4. */
INLINE void w_pack(uint8_t *to, words x, unsigned bits)
{
    if (bits & 32)
        w_store(to, x);
    if (bits & 16)
        w_store16(to, x);
    if (bits & 8)
        w_store8(to + (size_t)4 * (bits & 16), w_right(x, bits & 16));
    if (bits & 4)
        w_store4(to + (size_t)4 * (bits & 24), w_right(x, bits & 24));
}

INLINE words w_unpack(const uint8_t *from, unsigned bits)
{
    if (bits & 32)
        return w_load(from);
    words x = bits & 16 ? w_load16(from) : w_splat(0);
    if (bits & 8)
        x = w_or(x, w_left(w_load8(from + (size_t)4 * (bits & 16)), bits & 16));
    if (bits & 4)
        x = w_or(x, w_left(w_load4(from + (size_t)4 * (bits & 24)), bits & 24));
    return x;
}

/* What no lane set has goes lane by lane, and leaves vectorising to the compiler. */
#define EACH_LANE(i) for (unsigned i = 0; (i) < PART_LANES; (i)++)

/* The low (shift 0) or high (32) words of 64-bit values. */
INLINE words w_load_half_of_64(const void *from, unsigned shift)
{
    words x;
    EACH_PART (p) {
        uint32_t lanes[PART_LANES];
        EACH_LANE (i)
            lanes[i] = (uint32_t)(((const any_u64 *)from + first_lane(p))[i] >> shift);
        x.part[p] = part_w_load(lanes);
    }
    return x;
}

INLINE void w_store64(void *to, words high, words low)
{
    EACH_PART (p) {
        uint32_t highs[PART_LANES], lows[PART_LANES];
        part_w_store(highs, high.part[p]);
        part_w_store(lows, low.part[p]);
        EACH_LANE (i)
            ((any_u64 *)to + first_lane(p))[i] = (uint64_t)highs[i] << 32 | lows[i];
    }
}

/* The lanes of `mask` store to a list of 1, 2 or 4-byte entries. */
INLINE void w_scatter(void *list, words places, words x, words mask, unsigned bytes)
{
    EACH_PART (p) {
        uint32_t place[PART_LANES], lanes[PART_LANES];
        part_w_store(place, places.part[p]);
        part_w_store(lanes, x.part[p]);
        for (unsigned left = part_w_chosen(mask.part[p]); left; left &= left - 1) {
            unsigned i = part_lowest(left);
            if (bytes == 1)
                ((uint8_t *)list)[place[i]] = (uint8_t)lanes[i];
            else if (bytes == 2)
                ((any_u16 *)list)[place[i]] = (uint16_t)lanes[i];
            else
                ((any_u32 *)list)[place[i]] = lanes[i];
        }
    }
}

/* The lanes of `mask` load from such a list, and the others keep what they have. */
INLINE words w_gather(words x, const void *list, words places, words mask, unsigned bytes)
{
    EACH_PART (p) {
        unsigned left = part_w_chosen(mask.part[p]);
        /* A sparse codec chooses no lane of most registers, which then need no trip through memory.
         */
        if (PART_LANES > 1 && !left)
            continue;
        uint32_t place[PART_LANES], lanes[PART_LANES];
        part_w_store(place, places.part[p]);
        part_w_store(lanes, x.part[p]);
        for (; left; left &= left - 1) {
            unsigned i = part_lowest(left);
            if (bytes == 1)
                lanes[i] = ((const uint8_t *)list)[place[i]];
            else
                lanes[i] = bytes == 2 ? ((const any_u16 *)list)[place[i]]
                                      : ((const any_u32 *)list)[place[i]];
        }
        x.part[p] = part_w_load(lanes);
    }
    return x;
}

#ifndef LANES_COMPRESS
/* Stores the lanes whose bit is set one after another, and may leave zeros in the rest of the 32
 * places. */
INLINE void f_compress(float *to, floats x, uint32_t bits)
{
    float lanes[LANES];
    w_store(lanes, w_and(f_bits(x), w_chosen(bits)));
    for (unsigned i = 0; i < LANES; to += bits >> i++ & 1)
        *to = lanes[i];
}

/* Loads them again, and makes the other lanes zero. It may read all 32 places. */
INLINE floats f_expand(const float *from, uint32_t bits)
{
    float lanes[LANES];
    for (unsigned i = 0; i < LANES; from += bits >> i++ & 1)
        lanes[i] = *from;
    return w_as_floats(w_and(w_load(lanes), w_chosen(bits)));
}
#endif

/* A one-to-one scrambling of a counter. */
INLINE uint32_t scramble(uint32_t x)
{
    x = (x ^ x >> 16) * 0x9e3779b1U;
    x = (x ^ x >> 15) * 0x6c8e9cf5U;
    return x ^ x >> 16;
}

/* 32 random bits that follow from the seed and the two counters alone. */
INLINE uint32_t random_bits(uint32_t seed, uint32_t position, unsigned draw)
{
    uint32_t x = scramble(seed + position * 0x3c6ef35fU) * (0x9e3779b1U + 0x6c8e9cf6U * draw);
    return x ^ x >> 16;
}

/* A number from [0, 1) for each lane, in steps of 2^-24, that follows from the same three. */
INLINE floats f_uniform(uint32_t seed, uint32_t position, unsigned draw)
{
    words lanes = w_mul(w_index(), w_splat(0x9e3779b9U));
    words x = w_add(lanes, w_splat(random_bits(seed, position, draw)));
    x = w_mul(w_xor(x, w_right(x, 16)), w_splat(0x9e3779b1U));
    x = w_mul(w_xor(x, w_right(x, 15)), w_splat(0x6c8e9cf5U));
    return f_scale(w_to_floats(w_right(x, 8)), 0x1p-24F);
}

#endif
