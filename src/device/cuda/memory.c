/* GPU memory that outlasts a call. Each function works on a stream of its own. */
#include "src/device/cuda/checked.h"
#include "src/device/device.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Memory that the library no longer uses, and that CUDA has yet to take back. */
typedef struct unused_block {
    struct unused_block *next;
    int ordinal;
    void *memory;
} unused_block;

static _Atomic(unused_block *) unused_blocks;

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
        device_free(ordinal, *out);
    return status;
}

hvd_status device_allocate(int ordinal, size_t bytes, void **out)
{
    void *callers = device_callers_context();
    hvd_status status = allocate(ordinal, bytes, out);
    /* On a full GPU it is better to wait than to fail the call. */
    if (status != HVD_OK && unused_blocks && cudaGetLastError() == cudaErrorMemoryAllocation) {
        device_reclaim();
        status = allocate(ordinal, bytes, out);
    }
    device_restore_context(callers);
    return status;
}

static void free_now(int ordinal, void *memory)
{
    void *callers = device_callers_context();
    if (cudaSetDevice(ordinal) == cudaSuccess)
        cudaFree(memory);
    device_restore_context(callers);
}

void device_free(int ordinal, void *memory)
{
    unused_block *block = malloc(sizeof *block);
    if (!block) {
        free_now(ordinal, memory);
        return;
    }
    *block = (unused_block){unused_blocks, ordinal, memory};
    while (!atomic_compare_exchange_weak(&unused_blocks, &block->next, block))
        continue;
}

void device_reclaim(void)
{
    if (!unused_blocks)
        return;
    for (unused_block *block = atomic_exchange(&unused_blocks, NULL), *next; block; block = next) {
        next = block->next;
        free_now(block->ordinal, block->memory);
        free(block);
    }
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
