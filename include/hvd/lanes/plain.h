/* The lanes in plain C: the reference that the other lane sets must equal bit for bit. */
#ifndef HVD_LANES_PLAIN_H
#define HVD_LANES_PLAIN_H

#include <hvd/lanes/single.h>

enum { PARTS = 32, PART_LANES = 1 };

#define EACH_PART(p) _Pragma("GCC unroll 1") for (unsigned p = 0; (p) < PARTS; (p)++)

#include <hvd/lanes/types.h>

INLINE unsigned first_lane(unsigned part)
{
    return part;
}

EVERYWHERE floats f_butterfly(floats x, unsigned distance)
{
    floats y;
    for (unsigned run = 0; run < 32; run += 2 * distance) {
        for (unsigned lane = run; lane < run + distance; lane++) {
            y.part[lane] = x.part[lane] + x.part[lane + distance];
            y.part[lane + distance] = x.part[lane] - x.part[lane + distance];
        }
    }
    return y;
}

INLINE floats f_flip(floats x, uint32_t bits)
{
    EACH_PART (lane)
        x.part[lane] = float_of(bits_of(x.part[lane]) ^ bits >> lane << 31);
    return x;
}

INLINE uint32_t f_signs(floats x)
{
    uint32_t bits = 0;
    EACH_PART (lane)
        bits |= bits_of(x.part[lane]) >> 31 << lane;
    return bits;
}

INLINE float f_sum(floats x)
{
    for (unsigned half = 16; half > 0; half /= 2)
        for (unsigned lane = 0; lane < half; lane++)
            x.part[lane] += x.part[lane + half];
    return x.part[0];
}

INLINE uint32_t w_sum(words x)
{
    uint32_t sum = 0;
    EACH_PART (lane)
        sum += x.part[lane];
    return sum;
}

INLINE uint32_t w_largest(words x)
{
    uint32_t largest = x.part[0];
    EACH_PART (lane)
        largest = part_w_max(largest, x.part[lane]);
    return largest;
}

INLINE bool w_any(words mask)
{
    return w_sum(mask) != 0;
}

INLINE uint32_t w_ballot(words mask)
{
    uint32_t bits = 0;
    EACH_PART (p)
        bits |= part_w_chosen(mask.part[p]) << first_lane(p);
    return bits;
}

INLINE words w_scan(words x)
{
    for (unsigned lane = 1; lane < 32; lane++)
        x.part[lane] += x.part[lane - 1];
    return x;
}

INLINE words w_rotate(words x)
{
    words y;
    EACH_PART (lane)
        y.part[lane] = x.part[(lane + 31) % 32];
    return y;
}

INLINE void w_store16(void *to, words x)
{
    EACH_PART (lane)
        ((any_u16 *)to)[lane] = (uint16_t)x.part[lane];
}

INLINE void w_store8(void *to, words x)
{
    EACH_PART (lane)
        ((uint8_t *)to)[lane] = (uint8_t)x.part[lane];
}

INLINE void w_store4(void *to, words x)
{
    for (unsigned lane = 0; lane < 16; lane++)
        ((uint8_t *)to)[lane] = (uint8_t)((x.part[lane] & 15) | x.part[lane + 16] << 4);
}

#endif
