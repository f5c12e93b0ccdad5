/* An executor runs kernels and copies on one device: the host's processor, or a GPU.
 *
 * It has a queue for each channel, and one more for a codec's own work between rounds. Work on one
 * queue runs in order, and may run after the function that queued it has returned. After a failure
 * the queue is never idle again. */
#ifndef DEVICE_EXECUTOR_H
#define DEVICE_EXECUTOR_H

#include "compress/codec.h"

enum { LOCAL_QUEUE = 32, QUEUES };

/* The jobs that can share a launch. Each starts with a pointer to the next. */
typedef union chained_job {
    exact_job exact;
    feed_job feed;
    copy_job copy;
    codec_job codec;
} chained_job;

/* A kernel is given as the table of its builds, with one for each lane set. */
typedef struct executor executor;
struct executor {
    void (*run)(const executor *e, int queue, any_kernel *const builds[LANE_SETS], const void *job);
    void (*copy)(const executor *e, int queue, void *to, const void *from, size_t bytes);
    bool (*is_idle)(const executor *e, int queue);
    /* As `run`, for one job of `size` bytes that is worth handing to another thread. This is NULL
     * if there is no other thread. */
    void (*offload)(const executor *e, int queue, any_kernel *const builds[LANE_SETS],
                    const void *job, size_t size);
    lane_set lanes;
    void *state; /* for those functions */
};

/* It works on the calling thread, so its work is done by the time that it is queued. */
executor host_executor(lane_set lanes);

#define EXECUTOR_RUN(e, queue, builds, job) (e)->run(e, queue, (any_kernel *const *)(builds), job)

static inline void executor_copy(const executor *e, int queue, void *to, const void *from,
                                 size_t bytes)
{
    e->copy(e, queue, to, from, bytes);
}

static inline bool executor_is_idle(const executor *e, int queue)
{
    return e->is_idle(e, queue);
}

static inline bool executor_is_gpu(const executor *e)
{
    return e->lanes == LANES_CUDA;
}

#endif
