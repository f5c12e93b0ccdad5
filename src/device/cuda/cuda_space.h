/* A GPU as a space: a stream for each channel, and scratch there and in pinned host memory. */
#ifndef DEVICE_CUDA_CUDA_SPACE_H
#define DEVICE_CUDA_CUDA_SPACE_H

#include "src/device/device.h"

#include <cuda_runtime_api.h>

typedef struct cuda_space {
    space space;
    hvd_status *failure;
    cudaStream_t streams[QUEUES];
    bool busy[QUEUES];
    void *memory, *staging;
    void *registered; /* the node's shared memory */
    scratch_size size;
} cuda_space;

/* On the current GPU. Close it even if this fails. */
hvd_status cuda_space_open(cuda_space *s, const device_setup *setup, bool helpers_widen);
void cuda_space_close(cuda_space *s);

#endif
