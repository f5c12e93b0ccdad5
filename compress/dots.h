/* The dot products of two vectors, in float64 and in one order on every device. */
#ifndef COMPRESS_DOTS_H
#define COMPRESS_DOTS_H

#include "compress/kernel.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { DOT_AB, DOT_AA, DOT_BB, DOTS };
enum { DOTS_CHUNK = 1 << 16 };

/* Products of float64 values need twice its range. So a dot product is a sum over bands, in which
 * band k counts 2^(BAND_BITS * (k - MIDDLE_BAND)) times. Ordinary data has only the middle one. */
enum { BAND_BITS = 700, MIDDLE_BAND = 2, BANDS = 2 * MIDDLE_BAND + 1 };

typedef struct dots {
    double band[DOTS][BANDS];
} dots;

typedef struct dots_job {
    size_t count;
    element kind; /* float32 or float64 */
    const void *a, *b;
    dots *of_chunks;
} dots_job;

EVERYWHERE size_t dots_chunks(size_t count)
{
    return (count + DOTS_CHUNK - 1) / DOTS_CHUNK;
}

typedef int dots_kernel(const dots_job *job, void *stream);
extern dots_kernel *const dots_kernels[LANE_SETS];

#ifdef __cplusplus
}
#endif

#endif
