#include "memory.h"

#include "fail.h"

#ifdef HAVE_CUDA

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <string.h>

static cudaStream_t stream;
static cudaEvent_t started, stopped;

static void check(cudaError_t error, const char *doing)
{
    if (error != cudaSuccess)
        fail("CUDA failed while %s: %s", doing, cudaGetErrorString(error));
}

static void *gpu_allocate(size_t bytes)
{
    void *buffer = NULL;
    check(cudaMalloc(&buffer, bytes ? bytes : 1), "allocating a buffer");
    return buffer;
}

static void gpu_release(void *buffer)
{
    check(cudaFree(buffer), "freeing a buffer");
}

static void *gpu_allocate_pinned(size_t bytes)
{
    void *buffer = NULL;
    check(cudaMallocHost(&buffer, bytes ? bytes : 1), "allocating pinned memory");
    return buffer;
}

static void gpu_release_pinned(void *buffer)
{
    check(cudaFreeHost(buffer), "freeing pinned memory");
}

static void gpu_copy(void *to, const void *from, size_t bytes)
{
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "copying");
}

static void gpu_set(void *buffer, int byte, size_t bytes)
{
    check(cudaMemsetAsync(buffer, byte, bytes, stream), "filling a buffer");
}

static void gpu_wait(void)
{
    check(cudaStreamSynchronize(stream), "waiting for the stream");
}

static void gpu_start_timer(void)
{
    check(cudaEventRecord(started, stream), "recording an event");
}

static double gpu_stop_timer(void)
{
    float milliseconds = 0;
    check(cudaEventRecord(stopped, stream), "recording an event");
    check(cudaEventSynchronize(stopped), "waiting for timed work");
    check(cudaEventElapsedTime(&milliseconds, started, stopped), "reading the timer");
    return milliseconds * 1e-3;
}

const memory *gpu_memory(int device, bool null_stream)
{
    static memory gpu = {.on_gpu = true,
                         .allocate = gpu_allocate,
                         .release = gpu_release,
                         .allocate_pinned = gpu_allocate_pinned,
                         .release_pinned = gpu_release_pinned,
                         .copy = gpu_copy,
                         .set = gpu_set,
                         .wait = gpu_wait,
                         .start_timer = gpu_start_timer,
                         .stop_timer = gpu_stop_timer};
    int devices = 0;
    cudaError_t error = cudaGetDeviceCount(&devices);
    if (error != cudaSuccess)
        fail("-g 1 needs a GPU, and CUDA finds none: %s", cudaGetErrorString(error));
    if (device < 0)
        fail("-g 1 needs a GPU, and Halved finds none, though CUDA sees %d", devices);

    struct cudaDeviceProp properties;
    check(cudaSetDevice(device), "choosing the GPU");
    check(cudaGetDeviceProperties(&properties, device), "asking about the GPU");
    if (!null_stream)
        check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
    check(cudaEventCreate(&started), "creating an event");
    check(cudaEventCreate(&stopped), "creating an event");
    gpu.stream = stream;
    memcpy(gpu.uuid, properties.uuid.bytes, sizeof gpu.uuid);
    snprintf(gpu.description, sizeof gpu.description, "device %2d [%04x:%02x:%02x] %.255s", device,
             (unsigned)properties.pciDomainID, (unsigned)properties.pciBusID,
             (unsigned)properties.pciDeviceID, properties.name);
    return &gpu;
}

#else

const memory *gpu_memory(int device, bool null_stream)
{
    (void)device;
    (void)null_stream;
    fail("-g 1 needs a build with CUDA, and this one has none");
}

#endif
