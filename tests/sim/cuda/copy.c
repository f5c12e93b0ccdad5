/* Copies and fills, each as late as CUDA's rules allow. */
#include "tests/sim/cuda/gpu.h"

#include <string.h>

typedef struct copy {
    work work;
    void *to;
    const void *from; /* NULL for a fill */
    int value;
    size_t bytes;
    char staged[];
} copy;

static bool run_copy(work *queued)
{
    copy *self = (copy *)queued;
    if (sim_fails("running copy"))
        sim_crash();
    else if (self->from)
        memcpy(self->to, self->from, self->bytes);
    else
        memset(self->to, self->value, self->bytes);
    return true;
}

static cudaError_t queue_copy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                              cudaStream_t stream, bool blocking)
{
    if (!bytes)
        return cudaSuccess;
    int source = sim_place(from, bytes), target = sim_place(to, bytes);
    if (!to || !from ||
        (kind != cudaMemcpyDefault && (int)kind != 2 * (source >= 0) + (target >= 0)))
        return sim_error(cudaErrorInvalidValue);
    if ((uintptr_t)to < (uintptr_t)from + bytes && (uintptr_t)from < (uintptr_t)to + bytes)
        sim_die("a copy of %zu bytes overlaps itself", bytes);

    if (source == PINNED || target == PINNED)
        sim_dawdle_if_slow("staging");

    /* Pageable memory is read at once, yet even cudaMemcpy may return before it has arrived. */
    bool staged = source == PAGEABLE && target >= 0;
    if (staged && blocking)
        SIM_TRY(sim_await(sim_mark(stream)));
    copy *added = sim_zeroed(sizeof *added + (staged ? bytes : 0));
    *added = (copy){.work.run = run_copy, .to = to, .from = from, .bytes = bytes};
    if (staged)
        added->from = memcpy(added->staged, from, bytes);
    mark done = sim_queue(stream, &added->work);
    bool waits = target == PAGEABLE || (source < 0 && target < 0) ||
                 (blocking && (source == PINNED || target == PINNED));
    return waits ? sim_await(done) : cudaSuccess;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind)
{
    SIM_CALL(__func__);
    return queue_copy(to, from, bytes, kind, sim_stream(NULL), true);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t handle)
{
    SIM_CALL(__func__);
    return queue_copy(to, from, bytes, kind, sim_stream(handle), false);
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t handle)
{
    SIM_CALL(__func__);
    if (!bytes)
        return cudaSuccess;
    if (sim_place(to, bytes) == PAGEABLE)
        return sim_error(cudaErrorInvalidValue);
    copy *added = sim_zeroed(sizeof *added);
    *added = (copy){.work.run = run_copy, .to = to, .value = value, .bytes = bytes};
    sim_queue(sim_stream(handle), &added->work);
    return cudaSuccess;
}

cudaError_t cudaMemset(void *to, int value, size_t bytes)
{
    return cudaMemsetAsync(to, value, bytes, NULL);
}
