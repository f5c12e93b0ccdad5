/* What the files of this folder share. */
#ifndef DEVICE_CUDA_INTERNAL_H
#define DEVICE_CUDA_INTERNAL_H

#include "src/device/device.h"

/* On the current GPU, and both may wait for its work. Unless it is borrowed, this memory is
 * cudaMalloc's, since a CUDA-aware MPI may be unable to share a pool's. */
hvd_status cuda_take_scratch(int ordinal, size_t bytes, void **out);
void cuda_free_scratch(void *memory);

void cuda_destroy_spare_markers(void);
void cuda_destroy_memory_streams(void);

#endif
