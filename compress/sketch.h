/* Count sketches of a call's error and its sum: each element is added, with a random sign, to a
 * random bucket.
 *
 * Sketches add up over nodes as their data does, and a sketch's energy estimates that of the data.
 * Whatever the data, the estimate's standard deviation is at most sqrt(2 / SKETCH_BUCKETS), 3.1%.
 */
#ifndef COMPRESS_SKETCH_H
#define COMPRESS_SKETCH_H

#include "compress/kernel.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { SKETCH_BUCKETS = 2048, SKETCH_CHUNK = 64 * SKETCH_BUCKETS };
enum { OF_ERROR, OF_SUM, SKETCHES };
enum { ALL_BUCKETS = SKETCHES * SKETCH_BUCKETS };

/* Sketches terms - result * share, and the terms alone, where the result is finite. */
typedef struct sketch_job {
    size_t first, count; /* the run's place in the call */
    const void *terms;   /* float32, or float64 if the result is */
    const void *result;
    hvd_type type; /* of the result */
    double share;
    uint32_t seed;
    double *buckets; /* ALL_BUCKETS for each chunk */
} sketch_job;

EVERYWHERE size_t sketch_chunks(size_t count)
{
    return (count + SKETCH_CHUNK - 1) / SKETCH_CHUNK;
}

typedef int sketch_kernel(const sketch_job *job, void *stream);
extern sketch_kernel *const sketch_kernels[LANE_SETS];

#ifdef __cplusplus
}
#endif

#endif
