/* The machine's GPUs, each with one context, and which is a thread's current one. */
#include "tests/sim/cuda/gpu.h"

#include <cuda.h>
#include <stdio.h>

enum { FIRST_BUS = 0xe0 };

static struct CUctx_st {
    char unused;
} contexts[16];
static _Thread_local CUcontext current;

static int devices(void)
{
    long count = sim_setting("SIM_GPUS", 4);
    if (count < 0 || count > (long)(sizeof contexts / sizeof *contexts))
        sim_die("SIM_GPUS=%ld is out of range", count);
    return (int)count;
}

static cudaError_t valid(int device)
{
    return device >= 0 && device < devices() ? cudaSuccess : sim_error(cudaErrorInvalidDevice);
}

int sim_device(void)
{
    if (!current)
        current = contexts;
    return (int)(current - contexts);
}

cudaError_t cudaGetDeviceCount(int *count)
{
    SIM_CALL(__func__);
    if (!devices()) /* like CUDA, this leaves the count unwritten */
        return sim_error(cudaErrorNoDevice);
    *count = devices();
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
    SIM_CALL(__func__);
    SIM_TRY(valid(device));
    current = &contexts[device];
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device)
{
    SIM_CALL(__func__);
    *device = current ? sim_device() : 0;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    SIM_CALL(__func__);
    SIM_TRY(valid(device));
    *properties =
        (struct cudaDeviceProp){"Simulated GPU", {{(char)device}}, 0, FIRST_BUS + device, 0};
    return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int size, int device)
{
    SIM_CALL(__func__);
    SIM_TRY(valid(device));
    snprintf(text, (size_t)size, "0000:%02X:00.0", FIRST_BUS + device);
    return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize(void)
{
    sim_die("cudaDeviceSynchronize waits for the caller's unrelated streams");
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    *context = current;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    current = context;
    return CUDA_SUCCESS;
}
