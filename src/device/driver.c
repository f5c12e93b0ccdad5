#include "src/device/driver.h"

#include <dlfcn.h>
#include <link.h>
#include <stddef.h>
#include <stdint.h>

/* The numbers that cuda.h gives them. */
enum { ATTRIBUTE_MEMORY_TYPE = 2, ATTRIBUTE_DEVICE_ORDINAL = 9, MEMORY_TYPE_DEVICE = 2 };

typedef struct driver {
    unsigned long long loads; /* of any library, when the driver was last looked for */
    int (*get_attributes)(unsigned count, int *asked, void **answers, uint64_t pointer);
    int (*get_context)(void **context);
    int (*set_context)(void *context);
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

bool device_may_be_in_use(void)
{
    return loaded_driver();
}

int device_of(const void *pointer)
{
    const driver *cuda = loaded_driver();
    int asked[] = {ATTRIBUTE_MEMORY_TYPE, ATTRIBUTE_DEVICE_ORDINAL};
    unsigned memory = 0;
    int ordinal = HOST_MEMORY;
    void *answers[] = {&memory, &ordinal};
    if (!cuda || cuda->get_attributes(2, asked, answers, (uintptr_t)pointer) != 0)
        return HOST_MEMORY;
    return memory == MEMORY_TYPE_DEVICE ? ordinal : HOST_MEMORY;
}

void *driver_context(void)
{
    const driver *cuda = loaded_driver();
    void *context = NULL;
    if (cuda)
        cuda->get_context(&context);
    return context;
}

void driver_set_context(void *context)
{
    const driver *cuda = loaded_driver();
    if (cuda)
        cuda->set_context(context);
}
