/* Jobs that do not depend on one another, and so can share a launch. */
#ifndef ENGINE_BATCH_H
#define ENGINE_BATCH_H

#include "src/engine/space.h"

/* Each opens with the pointer that chains it. */
typedef union chained_job {
    exact_job exact;
    feed_job feed;
    copy_job copy;
    codec_job codec;
} chained_job;

typedef struct batch {
    space *space;
    int queue;
    any_kernel *const *builds;
    bool offers; /* a job on its own may go to another thread */
    int count;
    chained_job jobs[MAX_FUSED];
} batch;

void batch_open(batch *b, space *where, int queue);

/* A job for another kernel than the one before it starts a launch of its own. */
#define BATCH_ADD(b, builds, job) batch_add(b, (any_kernel *const *)(builds), job, sizeof *(job))
void batch_add(batch *b, any_kernel *const *builds, const void *job, size_t size);
void batch_copy(batch *b, void *to, const void *from, size_t bytes);

/* Queues what has been added. Later jobs may depend on it. */
void batch_flush(batch *b);

#endif
