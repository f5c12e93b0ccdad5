/* internal.h: what the Python package needs for GPU buffers. */
#include "src/api/internal.h"
#include "src/device/device.h"

int hvd_internal_cuda_built(void)
{
    return device_check_built() == HVD_OK;
}

hvd_status hvd_internal_memory_stream(int ordinal, void **stream)
{
    return device_memory_stream(ordinal, stream);
}

void hvd_internal_lend_gpu_memory(void (*allocate)(int, size_t, void *, void **),
                                  void (*take_back)(void *, int *))
{
    device_borrow_from(allocate ? &(device_lender){allocate, take_back} : NULL);
}
