#include "src/device/turns.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stddef.h>

#define NCCL_SONAME "libnccl.so.2"

static atomic_bool is_claimed, was_loaded_here;

static bool is_loaded(void)
{
    void *library = dlopen(NCCL_SONAME, RTLD_LAZY | RTLD_NOLOAD);
    if (library)
        dlclose(library);
    return library != NULL;
}

void *nccl_open(void)
{
    bool is_new = !is_loaded();
    void *library = dlopen(NCCL_SONAME, RTLD_LAZY | RTLD_LOCAL);
    was_loaded_here = is_new && library;
    return library;
}

/* The first test also finds a static copy that exports its names. */
static bool program_has_nccl(void)
{
    return dlsym(RTLD_DEFAULT, "ncclCommInitRank") || (!was_loaded_here && is_loaded());
}

bool turns_claim(void)
{
    return !program_has_nccl() && !atomic_exchange(&is_claimed, true);
}

void turns_release(void)
{
    is_claimed = false;
}
