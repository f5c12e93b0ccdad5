/* Questions for the driver. They go to the copy that the program has loaded, if it has loaded one:
 * asking the runtime would start CUDA in a job that never meant to use it. */
#include "src/device/device.h"

#include <cuda.h>
#include <dlfcn.h>
#include <link.h>

typedef struct driver {
    unsigned long long loads; /* of any library, when the driver was last looked for */
    __typeof__(cuPointerGetAttributes) *get_attributes;
    __typeof__(cuCtxGetCurrent) *get_context;
    __typeof__(cuCtxSetCurrent) *set_context;
} driver;

static int count_loads(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = info->dlpi_adds;
    return 1;
}

static const driver *loaded_driver(void)
{
    static _Thread_local driver known;
    if (known.get_attributes)
        return &known;
    /* dlopen searches the file system, which is too slow to do in every call. */
    unsigned long long loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    if (loads == known.loads)
        return NULL;
    known.loads = loads;
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return NULL;
    known.get_context = dlsym(library, "cuCtxGetCurrent");
    known.set_context = dlsym(library, "cuCtxSetCurrent");
    if (known.get_context && known.set_context)
        known.get_attributes = dlsym(library, "cuPointerGetAttributes");
    return known.get_attributes ? &known : NULL;
}

int device_of(const void *pointer)
{
    const driver *cuda = loaded_driver();
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned memory = 0;
    int ordinal = HOST_MEMORY;
    void *answers[] = {&memory, &ordinal};
    if (!cuda || cuda->get_attributes(2, asked, answers, (CUdeviceptr)pointer) != CUDA_SUCCESS)
        return HOST_MEMORY;
    return memory == CU_MEMORYTYPE_DEVICE ? ordinal : HOST_MEMORY;
}

void *device_callers_context(void)
{
    const driver *cuda = loaded_driver();
    CUcontext callers = NULL;
    if (cuda)
        cuda->get_context(&callers);
    return callers;
}

void device_restore_context(void *callers)
{
    const driver *cuda = loaded_driver();
    if (cuda)
        cuda->set_context(callers);
}
