/* Jobs that do not depend on one another, and so can share a launch. */
#ifndef ENGINE_BATCH_H
#define ENGINE_BATCH_H

#include "src/engine/link.h"

typedef struct batch {
    const executor *executor;
    int queue;
    any_kernel *const *builds;
    bool offloads; /* a job on its own may go to another thread */
    int count;
    chained_job jobs[MAX_FUSED];
} batch;

void batch_open(batch *b, const executor *where, int queue);

/* A job for another kernel than the one before it starts a launch of its own. */
#define BATCH_ADD(b, builds, job) batch_add(b, (any_kernel *const *)(builds), job, sizeof *(job))
void batch_add(batch *b, any_kernel *const *builds, const void *job, size_t size);
void batch_copy(batch *b, void *to, const void *from, size_t bytes);

/* Queues what has been added. Later jobs may depend on it. */
void batch_flush(batch *b);

#endif
