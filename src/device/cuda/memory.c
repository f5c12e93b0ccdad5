/* GPU memory that outlasts a call. Each function works on a stream of its own. */
#include "src/device/cuda/checked.h"
#include "src/device/device.h"

/* Copies, or without a source writes zeros. */
static hvd_status fill(void *to, const void *from, size_t bytes)
{
    cudaStream_t stream = NULL;
    TRY(cuda_urgent_stream(&stream));
    hvd_status status = from ? CUDA(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, stream)
                             : CUDA(cudaMemsetAsync, to, 0, bytes, stream);
    if (status == HVD_OK)
        status = CUDA(cudaStreamSynchronize, stream);
    cudaStreamDestroy(stream);
    return status;
}

static hvd_status allocate(int ordinal, size_t bytes, void **out)
{
    TRY(CUDA(cudaSetDevice, ordinal));
    TRY(CUDA(cudaMalloc, out, bytes));
    hvd_status status = fill(*out, NULL, bytes);
    if (status != HVD_OK)
        cudaFree(*out);
    return status;
}

hvd_status device_allocate(int ordinal, size_t bytes, void **out)
{
    void *callers = device_callers_context();
    hvd_status status = allocate(ordinal, bytes, out);
    device_restore_context(callers);
    return status;
}

void device_free(int ordinal, void *memory)
{
    void *callers = device_callers_context();
    if (cudaSetDevice(ordinal) == cudaSuccess)
        cudaFree(memory);
    device_restore_context(callers);
}

hvd_status device_copy(int ordinal, void *to, const void *from, size_t bytes)
{
    void *callers = device_callers_context();
    hvd_status status = CUDA(cudaSetDevice, ordinal);
    if (status == HVD_OK)
        status = fill(to, from, bytes);
    device_restore_context(callers);
    return status;
}
