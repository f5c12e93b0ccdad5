/* Calls to the CUDA runtime, with its failures as hvd_status. */
#ifndef DEVICE_CUDA_CHECKED_H
#define DEVICE_CUDA_CHECKED_H

#include "src/base/error.h"
#include "src/base/progress.h"

#include <cuda_runtime_api.h>

static inline hvd_status cuda_checked(int code, const char *doing)
{
    if (code == cudaSuccess)
        return HVD_OK;
    return FAIL(HVD_ERR_DEVICE, "CUDA failed in %s: %s", doing, cudaGetErrorString(code));
}

#define CUDA(function, ...) cuda_checked(function(__VA_ARGS__), #function)

/* Other ranks wait for our kernels, so they go ahead of the program's own. */
static inline hvd_status cuda_urgent_stream(cudaStream_t *made)
{
    int least = 0;
    int greatest = 0;
    TRY(CUDA(cudaDeviceGetStreamPriorityRange, &least, &greatest));
    return CUDA(cudaStreamCreateWithPriority, made, cudaStreamNonBlocking, greatest);
}

/* For the answer to a query of a stream or an event. */
static inline bool cuda_finished(hvd_status *failure, cudaError_t answer)
{
    return answer != cudaErrorNotReady &&
           !latch_error(failure, cuda_checked(answer, "queued work"));
}

#endif
