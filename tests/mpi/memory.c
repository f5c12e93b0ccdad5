#include "tests/mpi/memory.h"

#include <hvd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require(bool worked, const char *otherwise)
{
    if (!worked) {
        fprintf(stderr, "the suite's memory: %s\n", otherwise);
        exit(2);
    }
}

void *host_alloc(size_t bytes)
{
    void *made = NULL;
    require(posix_memalign(&made, 256, bytes + 1) == 0, "out of memory");
    return made;
}

#ifdef TEST_DEVICE

#include <cuda_runtime_api.h>

const bool memory_is_device = true;

static void require_cuda(cudaError_t error)
{
    require(error == cudaSuccess, cudaGetErrorString(error));
}

void memory_attach(void)
{
    int gpu = hvd_nearest_gpu();
    require(gpu >= 0, "there is no GPU");
    require_cuda(cudaSetDevice(gpu));
}

void *memory_alloc(size_t bytes)
{
    void *made = NULL;
    require_cuda(cudaMalloc(&made, bytes));
    return made;
}

void memory_free(void *buffer)
{
    require_cuda(cudaFree(buffer));
}

void memory_upload(void *buffer, const void *host, size_t bytes)
{
    require_cuda(cudaMemcpy(buffer, host, bytes, cudaMemcpyHostToDevice));
}

void memory_download(void *host, const void *buffer, size_t bytes)
{
    require_cuda(cudaMemcpy(host, buffer, bytes, cudaMemcpyDeviceToHost));
}

#else

const bool memory_is_device = false;

void memory_attach(void)
{
}

void *memory_alloc(size_t bytes)
{
    return host_alloc(bytes);
}

void memory_free(void *buffer)
{
    free(buffer);
}

void memory_upload(void *buffer, const void *host, size_t bytes)
{
    memcpy(buffer, host, bytes);
}

void memory_download(void *host, const void *buffer, size_t bytes)
{
    memcpy(host, buffer, bytes);
}

#endif
