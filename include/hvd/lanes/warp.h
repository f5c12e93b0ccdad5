/* The lanes as a CUDA warp: each thread holds its own lane, and nothing else. */
#ifndef HVD_LANES_WARP_H
#define HVD_LANES_WARP_H

#include <hvd/lanes/single.h>

enum { PARTS = 1, PART_LANES = 1 };

#define EACH_PART(p) for (unsigned p = 0; (p) < PARTS; (p)++)
#define WHOLE_WARP 0xffffffffU

#include <hvd/lanes/types.h>

INLINE unsigned first_lane(unsigned part)
{
    return part + threadIdx.x % 32;
}

INLINE floats f_butterfly(floats x, unsigned distance)
{
    float other = __shfl_xor_sync(WHOLE_WARP, x.part[0], (int)distance);
    x.part[0] = fmaf(x.part[0], first_lane(0) & distance ? -1.0F : 1.0F, other);
    return x;
}

INLINE floats f_flip(floats x, uint32_t bits)
{
    x.part[0] = float_of(bits_of(x.part[0]) ^ (bits << (31 - first_lane(0)) & SIGN_BIT));
    return x;
}

INLINE uint32_t f_signs(floats x)
{
    return __ballot_sync(WHOLE_WARP, (int)(bits_of(x.part[0]) >> 31));
}

INLINE float f_sum(floats x)
{
    UNROLLED
    for (int half = 16; half > 0; half /= 2)
        x.part[0] += __shfl_xor_sync(WHOLE_WARP, x.part[0], half);
    return x.part[0];
}

INLINE uint32_t w_sum(words x)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    return __reduce_add_sync(WHOLE_WARP, x.part[0]);
#else
    UNROLLED
    for (int half = 16; half > 0; half /= 2)
        x.part[0] += __shfl_xor_sync(WHOLE_WARP, x.part[0], half);
    return x.part[0];
#endif
}

INLINE uint32_t w_largest(words x)
{
    UNROLLED
    for (int half = 16; half > 0; half /= 2)
        x.part[0] = part_w_max(x.part[0], __shfl_xor_sync(WHOLE_WARP, x.part[0], half));
    return x.part[0];
}

INLINE bool w_any(words mask)
{
    return __any_sync(WHOLE_WARP, mask.part[0] != 0);
}

INLINE uint32_t w_ballot(words mask)
{
    return __ballot_sync(WHOLE_WARP, mask.part[0] != 0);
}

INLINE words w_scan(words x)
{
    UNROLLED
    for (unsigned distance = 1; distance < 32; distance *= 2) {
        uint32_t below = __shfl_up_sync(WHOLE_WARP, x.part[0], distance);
        x.part[0] += first_lane(0) >= distance ? below : 0;
    }
    return x;
}

INLINE words w_rotate(words x)
{
    x.part[0] = __shfl_sync(WHOLE_WARP, x.part[0], (int)(first_lane(0) + 31) % 32);
    return x;
}

#define LANES_COMPRESS

INLINE unsigned lanes_before(uint32_t bits)
{
    return (unsigned)__popc(bits & ((1U << first_lane(0)) - 1));
}

/* Lanes meet one another's memory here, so they wait for all before and after. */
INLINE void f_compress(float *to, floats x, uint32_t bits)
{
    __syncwarp();
    if (bits >> first_lane(0) & 1)
        to[lanes_before(bits)] = x.part[0];
    __syncwarp();
}

INLINE floats f_expand(const float *from, uint32_t bits)
{
    __syncwarp();
    floats x = {{bits >> first_lane(0) & 1 ? from[lanes_before(bits)] : 0}};
    __syncwarp();
    return x;
}

INLINE void w_store16(void *to, words x)
{
    ((uint16_t *)to)[first_lane(0)] = (uint16_t)x.part[0];
}

INLINE void w_store8(void *to, words x)
{
    ((uint8_t *)to)[first_lane(0)] = (uint8_t)x.part[0];
}

INLINE void w_store4(void *to, words x)
{
    uint32_t high = __shfl_xor_sync(WHOLE_WARP, x.part[0], 16);
    if (first_lane(0) < 16)
        ((uint8_t *)to)[first_lane(0)] = (uint8_t)((x.part[0] & 15) | high << 4);
}

#endif
