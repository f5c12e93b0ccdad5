/* Tells tests/device/launches what it can test here. */
#include "tests/device/gpu.h"

#include <dlfcn.h>

CASE(machine, has_a_gpu)
{
    int gpus = 0;
    struct cudaDeviceProp first = {0};
    CHECK_CUDA(cudaGetDeviceCount(&gpus));
    CHECK_CUDA(cudaGetDeviceProperties(&first, 0));
    int (*is_cuda_aware)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    case_note("GPUs: %d, %s", gpus, first.name);
    case_note("NCCL: %s", dlopen("libnccl.so.2", RTLD_LAZY) ? "yes" : "no");
    case_note("CUDA-aware MPI: %s", is_cuda_aware && is_cuda_aware() ? "yes" : "no");
}
