/* GPU memory that the node's other processes map. */
#include "src/device/cuda/checked.h"
#include "src/device/device.h"

#include <string.h>

_Static_assert(sizeof(cudaIpcMemHandle_t) == sizeof((device_export){0}.handle), "it must fit");

/* A new export starts with a word of OWNERS bytes, and has room after it for each importer's. */
enum { WORD_BYTES = 8, OWNERS = 0x5a, IMPORTERS = 0xc3 };

/* Fills a word at `written`, then says whether the one at `read` has the `expected` bytes. */
static bool writes_and_reads(char *written, int value, const char *read, int expected)
{
    char word[WORD_BYTES], seen[WORD_BYTES] = {0};
    cudaStream_t stream = NULL;
    if (cuda_urgent_stream(&stream) != HVD_OK)
        return false;
    memset(word, value, sizeof word);
    bool ran = !cudaMemcpyAsync(written, word, sizeof word, cudaMemcpyDefault, stream) &&
               !cudaMemcpyAsync(seen, read, sizeof seen, cudaMemcpyDefault, stream) &&
               !cudaStreamSynchronize(stream);
    return !cudaStreamDestroy(stream) && ran &&
           memcmp(seen, memset(word, expected, sizeof word), sizeof seen) == 0;
}

void *device_make_export(size_t bytes, device_export *made)
{
    void *memory = NULL;
    cudaIpcMemHandle_t handle;
    *made = (device_export){0};
    cudaError_t error = cudaMalloc(&memory, bytes);
    if (error != cudaSuccess) {
        warning(
            "a GPU gives no %zu MiB for CUDA IPC (%s), so GPUs will exchange their data through "
            "host memory, which is slower",
            bytes >> 20, cudaGetErrorString(error));
        return NULL;
    }
    if (cudaIpcGetMemHandle(&handle, memory) != cudaSuccess ||
        !writes_and_reads(memory, OWNERS, memory, OWNERS)) {
        cudaFree(memory);
        return NULL;
    }
    made->exists = true;
    memcpy(made->handle, &handle, sizeof handle);
    return memory;
}

/* Some chipsets and drivers offer access between GPUs, and then lose the data without an error. */
void *device_import(const device_export *theirs, int importer)
{
    void *memory = NULL;
    cudaIpcMemHandle_t handle;
    memcpy(&handle, theirs->handle, sizeof handle);
    if (!theirs->exists ||
        cudaIpcOpenMemHandle(&memory, handle, cudaIpcMemLazyEnablePeerAccess) != cudaSuccess)
        return NULL;
    char *own = (char *)memory + (size_t)WORD_BYTES * (size_t)(1 + importer);
    if (writes_and_reads(own, IMPORTERS, memory, OWNERS) &&
        writes_and_reads(own, IMPORTERS, own, IMPORTERS))
        return memory;
    device_drop_import(memory);
    return NULL;
}

void device_drop_import(void *memory)
{
    cudaIpcCloseMemHandle(memory);
}

void device_drop_export(void *memory)
{
    cudaFree(memory);
}
