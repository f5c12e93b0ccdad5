/* Floats as bits, and the 16-bit formats, one value at a time. Without branches, so that loops
 * over these vectorise. */
#ifndef HVD_LANES_BITS_H
#define HVD_LANES_BITS_H

#include <hvd/lanes/target.h>

#define SIGN_BIT 0x80000000U
#define MAGNITUDE_BITS 0x7fffffffU
#define INFINITY_BITS 0x7f800000U
#define DOUBLE_INFINITY_BITS ((int64_t)0x7ff << 52)
#define NAN_BITS 0x7fc00000U /* the one NaN that comes out, whatever went in */
/* Adding this rounds a double under 2^51 to an integer, which stands in the low bits. */
#define DOUBLE_ROUNDER 0x1.8p52

INLINE uint32_t bits_of(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

INLINE float float_of(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

INLINE double double_of(uint64_t bits)
{
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

INLINE uint64_t bits_of_double(double x)
{
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

INLINE float canonical_float(float x)
{
    return x == x ? x : float_of(NAN_BITS);
}

INLINE double canonical_double(double x)
{
    return x == x ? x : double_of((uint64_t)0x7ff8 << 48);
}

/* The largest finite value of a type that is not float64. */
INLINE float float_largest(hvd_type type)
{
    if (type == HVD_FLOAT32)
        return FLT_MAX;
    return type == HVD_FLOAT16 ? 65504.0F : 0x1.fep127F;
}

/* 2^k, or 0 below the normal range. */
INLINE float float_power(int k)
{
    return k < -126 ? 0.0F : float_of((uint32_t)(k + 127) << 23);
}

INLINE double double_power(int k)
{
    return k < -1022 ? 0.0 : double_of((uint64_t)(k + 1023) << 52);
}

/* Narrowing rounds to nearest even, and expects any NaN to be canonical. */
INLINE uint32_t bfloat_of(float x)
{
    uint32_t bits = bits_of(x);
    return (bits + 0x7fffU + (bits >> 16 & 1)) >> 16;
}

INLINE float float_of_bfloat(uint32_t bfloat)
{
    return float_of(bfloat << 16);
}

#ifdef TARGET_CUDA

INLINE uint32_t half_of(float x)
{
    return x == x ? __half_as_ushort(__float2half_rn(x)) : 0x7e00U;
}

INLINE float float_of_half(uint32_t half)
{
    return __half2float(__ushort_as_half((unsigned short)half));
}

#else

INLINE uint32_t pick(bool condition, uint32_t yes, uint32_t no)
{
    uint32_t mask = 0U - (uint32_t)condition;
    return (yes & mask) | (no & ~mask);
}

INLINE uint32_t half_of(float x)
{
    uint32_t size = bits_of(x) & MAGNITUDE_BITS;
    uint32_t normal = (size - (112U << 23) + 0xfffU + (size >> 13 & 1)) >> 13;
    /* Beside 0.5 a float's last place is a half's, so the addition does the rounding. */
    uint32_t subnormal = bits_of(float_of(size) + 0.5F) - bits_of(0.5F);
    uint32_t half = pick(size < bits_of(0x1p-14F), subnormal, normal);
    half = pick(size >= bits_of(0x1p16F), pick(size > INFINITY_BITS, 0x7e00U, 0x7c00U), half);
    return half | (bits_of(x) >> 16 & 0x8000U);
}

INLINE float float_of_half(uint32_t half)
{
    uint32_t size = half & 0x7fffU;
    uint32_t normal = (size << 13) + pick(size >= 0x7c00U, 224U << 23, 112U << 23);
    uint32_t subnormal = bits_of((float)(int32_t)size * 0x1p-24F);
    return float_of(pick(size < 0x400U, subnormal, normal) | (half & 0x8000U) << 16);
}

#endif

#endif
