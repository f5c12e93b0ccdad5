/* What cuda_runtime.h, in C++, needs from the simulation, in C. */
#ifndef SIM_KERNEL_H
#define SIM_KERNEL_H

#include <cuda_runtime_api.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum { SIM_WARP = 32, SIM_MAX_THREADS = 1024 };

typedef struct sim_kernel {
    void (*call)(void (*function)(void), const void *arguments); /* knows the function's type */
    void (*function)(void);
    void *shared; /* all __shared__ variables */
    size_t shared_bytes;
    unsigned blocks, threads;
} sim_kernel;

/* Copies the arguments, whose padding must be zero. */
cudaError_t sim_launch(const sim_kernel *kernel, const void *arguments, size_t bytes,
                       cudaStream_t handle);
void sim_run_grid(const sim_kernel *kernel, const void *arguments);

/* Of the GPU thread that is running. */
typedef struct sim_index {
    unsigned x;
} sim_index;
extern sim_index threadIdx, blockIdx, blockDim, gridDim;

typedef enum sim_meeting {
    SIM_SYNCWARP,
    SIM_BALLOT,
    SIM_SHUFFLE,
    SIM_SHUFFLE_XOR,
    SIM_SHUFFLE_UP,
    SIM_SHUFFLE_DOWN
} sim_meeting;

/* Waits for the lanes in `mask`. Returns the `value` of lane `source`, or the ballot of all. */
uint64_t sim_meet(sim_meeting kind, uint32_t mask, uint64_t value, unsigned source);
void sim_barrier(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
