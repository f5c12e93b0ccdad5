/* For the cases that only device buffers have. They build against real and simulated CUDA. */
#ifndef TESTS_DEVICE_GPU_H
#define TESTS_DEVICE_GPU_H

#include "tests/mpi/trial.h"

#include <cuda_runtime_api.h>

#define CHECK_CUDA(call)                                                              \
    do {                                                                              \
        cudaError_t error = (call);                                                   \
        CHECK_THAT(error == cudaSuccess, "%s: %s", #call, cudaGetErrorString(error)); \
    } while (0)

static inline size_t trial_bytes(const trial *t)
{
    return t->count * types[t->type].size;
}

static inline cudaStream_t new_stream(unsigned flags)
{
    cudaStream_t made = NULL;
    CHECK_CUDA(cudaStreamCreateWithFlags(&made, flags));
    return made;
}

/* For cudaLaunchHostFunc. */
static inline void CUDART_CB dawdle(void *unused)
{
    (void)unused;
    pause_for(0.05);
}

#endif
