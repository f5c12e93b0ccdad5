/* The kernel that marks a slice's largest values; see select.c. */
#ifndef COMPRESS_SELECT_H
#define COMPRESS_SELECT_H

#include "compress/sparse.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A job is launched once for each, in order. */
enum { SELECT_DRAW, SELECT_BRACKET, SELECT_SIFT, SELECT_SETTLE, SELECT_PHASES };

/* Two thresholds, and how many keys reach the high one or lie between them. */
typedef struct sieve {
    uint64_t high, low;
    uint32_t above, between;
} sieve;

typedef struct select_job {
    int phase;
    void *values;
    bool doubles;
    uint32_t count;  /* whole blocks */
    uint32_t ticket; /* of the first value */
    uint32_t wanted;

    uint32_t samples;             /* may be 0 */
    uint32_t high_rank, low_rank; /* how many of them reach each threshold */
    bool estimates;               /* the high threshold is final */

    sieve *found;
    uint64_t *keys; /* first the sample, then those between the thresholds */
    uint32_t room;  /* for the latter */

    block_marks *marks;
    float *filled;
    selection shared, *published; /* only a kernel can write where kernels read */
} select_job;

typedef int select_kernel(const select_job *job, void *stream);
extern select_kernel *const select_kernels[LANE_SETS];

#ifdef __cplusplus
}
#endif

#endif
