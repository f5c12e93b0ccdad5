/* The buffers that a codec's kernels work on, on the host or on a GPU, and what is in them. */
#ifndef PERF_WORKSPACE_H
#define PERF_WORKSPACE_H

#include "../common/data.h"

#include <hvd_codec.h>

/* In this order they leave the decoded values in `decoded`, which the copy and the merge borrow. */
typedef enum kernel { COPY, ENCODE, MERGE, DECODE, KERNELS } kernel;

typedef struct workspace {
    const memory *place;
    hvd_type type;
    size_t count, bytes; /* of the values */
    void *values, *decoded;

    hvd_coding coding;
    size_t encoded_bytes;
    void *encoded, *merged;
} workspace;

/* With rank 0's first `count` values. */
workspace workspace_open(const memory *place, const data *source, size_t count);
void workspace_close(workspace *space);

/* Prepares for a codec. NULL for `simd` takes the best set. */
void workspace_use(workspace *space, const char *codec, const char *simd);

/* On a GPU this only queues the work. */
void workspace_run(const workspace *space, kernel which);

/* These two look at what the kernels left, once all have run in order. */
double workspace_nmse(const workspace *space);
/* The name of the first buffer whose bytes differ between the two, or NULL. */
const char *workspace_difference(const workspace *a, const workspace *b);

#endif
