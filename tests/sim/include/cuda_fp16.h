/* CUDA's float16 conversions, written apart from the library's so that each checks the other. */
#ifndef SIM_CUDA_FP16_H
#define SIM_CUDA_FP16_H

#include <cuda_runtime.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): CUDA's names */

struct __half {
    unsigned short bits;
};

#define __half_as_ushort sim_bits<unsigned short, __half>
#define __ushort_as_half sim_bits<__half, unsigned short>

/* A GPU keeps neither the sign nor the payload of a NaN, in either direction. */
static inline float __half2float(__half value)
{
    unsigned exponent = value.bits >> 10 & 31, fraction = value.bits & 1023;
    if (exponent == 31 && fraction)
        return __uint_as_float(0x7fffffff);
    float magnitude = exponent == 31 ? INFINITY
                      : exponent     ? (float)(1024 + fraction) * (float)(1U << exponent) * 0x1p-25F
                                     : (float)fraction * 0x1p-24F;
    return value.bits >> 15 ? -magnitude : magnitude;
}

static inline __half __float2half_rn(float value)
{
    if (isnan(value))
        return {0x7fff};
    unsigned sign = __float_as_uint(value) >> 16 & 0x8000;
    float magnitude = fabsf(value);
    if (magnitude >= 65520)
        return {(unsigned short)(sign | 0x7c00)};
    /* Counted in units of the last place, where a carry runs into the exponent. */
    unsigned binade = magnitude < 0x1p-14F ? 0 : (__float_as_uint(magnitude) >> 23) - (127 - 14);
    float units = rintf(magnitude * __uint_as_float((127 + 24 - binade) << 23));
    return {(unsigned short)(sign | ((binade << 10) + (unsigned)units))};
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#endif
