/* The largest finite magnitude among some values, on any device. */
#ifndef COMPRESS_PEAK_H
#define COMPRESS_PEAK_H

#include "compress/kernel.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { PEAK_CHUNK = 1 << 15, PEAK_TEAMS = 1024 };

/* Each team finds the peak of its own chunks. */
typedef struct peak_job {
    void *values;
    size_t count;
    hvd_type type;
    /* For float32 and float64: clears what is not finite, and gives infinity if it has, or else 0.
     */
    bool screens;
    double *peaks;
} peak_job;

EVERYWHERE size_t peak_teams(size_t count)
{
    size_t chunks = (count + PEAK_CHUNK - 1) / PEAK_CHUNK;
    return chunks < PEAK_TEAMS ? chunks : (size_t)PEAK_TEAMS;
}

typedef int peak_kernel(const peak_job *job, void *stream);
extern peak_kernel *const peak_kernels[LANE_SETS];

#ifdef __cplusplus
}
#endif

#endif
