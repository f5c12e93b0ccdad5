/* Which GPUs there are, and which of them a thread works on. */
#include "src/device/cuda/checked.h"
#include "src/device/cuda/internal.h"

#include <pthread.h>
#include <stdio.h>

const char *device_support(void)
{
    static _Thread_local char text[16];
    snprintf(text, sizeof text, "CUDA %d.%d", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
    return text;
}

hvd_status device_check_built(void)
{
    return HVD_OK;
}

int device_list(char (*bus_ids)[BUS_ID], int most)
{
    int count = 0;
    if (cudaGetDeviceCount(&count) != cudaSuccess)
        return 0;
    int listed = 0;
    while (listed < count && listed < most &&
           cudaDeviceGetPCIBusId(bus_ids[listed], BUS_ID, listed) == cudaSuccess)
        listed++;
    return listed;
}

hvd_status device_bus_id(int ordinal, char bus_id[BUS_ID])
{
    return CUDA(cudaDeviceGetPCIBusId, bus_id, BUS_ID, ordinal);
}

hvd_status device_enter(int ordinal, device_visit *visit)
{
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    *visit = (device_visit){.context = driver_context()};
    TRY(CUDA(cudaSetDevice, ordinal));
    TRY(CUDA(cudaThreadExchangeStreamCaptureMode, &mode));
    visit->capture_mode = (int)mode;
    visit->entered = true;
    return HVD_OK;
}

void device_leave(const device_visit *visit)
{
    enum cudaStreamCaptureMode mode = (enum cudaStreamCaptureMode)visit->capture_mode;
    if (visit->entered)
        cudaThreadExchangeStreamCaptureMode(&mode);
    driver_set_context(visit->context);
}

static pthread_mutex_t holding = PTHREAD_MUTEX_INITIALIZER;
static int holders;

void device_hold(void)
{
    pthread_mutex_lock(&holding);
    holders++;
    pthread_mutex_unlock(&holding);
}

void device_let_go(void)
{
    pthread_mutex_lock(&holding);
    if (--holders == 0) {
        cuda_destroy_spare_markers();
        cuda_destroy_memory_streams();
    }
    pthread_mutex_unlock(&holding);
}
