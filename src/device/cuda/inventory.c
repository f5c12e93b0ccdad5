/* Which GPUs there are, and which of them a thread works on. */
#include "src/device/cuda/checked.h"
#include "src/device/device.h"
#include "src/device/nccl_comm.h"

#include <stdio.h>

const char *device_support(void)
{
    static _Thread_local char text[64];
    int nccl = nccl_version();
    int used = snprintf(text, sizeof text, "CUDA %d.%d, ", CUDART_VERSION / 1000,
                        CUDART_VERSION % 1000 / 10);
    snprintf(text + used, sizeof text - (size_t)used, nccl ? "NCCL %d.%d" : "no NCCL", nccl / 10000,
             nccl / 100 % 100);
    return text;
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

hvd_status device_select(int ordinal)
{
    return CUDA(cudaSetDevice, ordinal);
}
