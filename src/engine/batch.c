#include "src/engine/batch.h"

#include <string.h>

void batch_open(batch *b, const executor *where, int queue)
{
    b->executor = where;
    b->queue = queue;
    b->offloads = false;
    b->count = 0;
}

void batch_add(batch *b, any_kernel *const *builds, const void *job, size_t size)
{
    if (b->count == MAX_FUSED || (b->count > 0 && builds != b->builds))
        batch_flush(b);
    b->builds = builds;
    memcpy(&b->jobs[b->count++], job, size);
    if (b->count > 1)
        memcpy(&b->jobs[b->count - 2], &(const void *){&b->jobs[b->count - 1]}, sizeof(void *));
}

void batch_copy(batch *b, void *to, const void *from, size_t bytes)
{
    copy_job job = {NULL, to, from, bytes};
    if (to != from && bytes > 0)
        BATCH_ADD(b, copy_kernels, &job);
}

void batch_flush(batch *b)
{
    const copy_job *only = &b->jobs[0].copy;
    /* A GPU has engines for a single copy, which leave its processors free. */
    if (b->count == 1 && b->builds == (any_kernel *const *)copy_kernels)
        executor_copy(b->executor, b->queue, only->to, only->from, only->bytes);
    else if (b->count == 1 && b->offloads)
        b->executor->offload(b->executor, b->queue, b->builds, b->jobs, sizeof *b->jobs);
    else if (b->count > 0)
        b->executor->run(b->executor, b->queue, b->builds, b->jobs);
    b->count = 0;
}
