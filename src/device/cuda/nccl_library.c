#include "src/device/cuda/nccl_library.h"

#include "src/device/nccl_comm.h"
#include "src/device/turns.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

enum { OLDEST_VERSION = 21400 };

static nccl_library nccl;
static char why_absent[256];

static void load(void)
{
    void *library = nccl_open();
    if (!library) {
        const char *error = dlerror();
        snprintf(why_absent, sizeof why_absent,
                 "libnccl.so.2 does not load (%.160s); check LD_LIBRARY_PATH",
                 error ? error : "no reason is given");
        return;
    }
    const char *lacking = NULL;
#define NCCL_FIND(name) \
    lacking = (nccl.name = dlsym(library, "nccl" #name)) ? lacking : "nccl" #name;
    NCCL_FUNCTIONS(NCCL_FIND)
    int version = 0;
    bool is_known = nccl.GetVersion && nccl.GetVersion(&version) == ncclSuccess;
    if (is_known && version < OLDEST_VERSION)
        snprintf(why_absent, sizeof why_absent,
                 "libnccl.so.2 has version code %d, and Halved needs %d.%d or later", version,
                 OLDEST_VERSION / 10000, OLDEST_VERSION / 100 % 100);
    else if (lacking || !is_known)
        snprintf(why_absent, sizeof why_absent, "libnccl.so.2 has no working %s",
                 lacking ? lacking : "ncclGetVersion");
    else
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

const char *nccl_why_absent(void)
{
    return why_absent;
}
