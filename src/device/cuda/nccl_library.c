#include "src/device/cuda/nccl_library.h"

#include "src/device/nccl_comm.h"
#include "src/device/turns.h"

#include <dlfcn.h>
#include <pthread.h>

enum { OLDEST_VERSION = 21400 };

static nccl_library nccl;

static void load(void)
{
    void *library = nccl_open();
    if (!library)
        return;
    bool whole = true;
#define NCCL_FIND(name) whole &= (nccl.name = dlsym(library, "nccl" #name)) != NULL;
    NCCL_FUNCTIONS(NCCL_FIND)
    int version = 0;
    if (whole && nccl.GetVersion(&version) == ncclSuccess && version >= OLDEST_VERSION)
        nccl.version = version;
}

const nccl_library *nccl_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return nccl.version ? &nccl : NULL;
}

int nccl_version(void)
{
    return nccl_load() ? nccl.version : 0;
}
