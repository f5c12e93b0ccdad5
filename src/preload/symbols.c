/* Finding the program's MPI, and libhvd. The build defines MPI_SONAME and HVD_SONAME. */
#include "src/preload/preload.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const interposer *halved;

typedef struct listing {
    int skip;
    const char *file;
} listing;

static int pick(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    listing *l = argument;
    l->file = info->dlpi_name;
    return l->skip-- == 0;
}

/* One at a time, since dlopen inside dl_iterate_phdr can deadlock with another thread's. */
static const char *loaded_file(int index)
{
    listing l = {.skip = index};
    return dl_iterate_phdr(pick, &l) ? l.file : NULL;
}

static bool in_one_file(const void *first, const void *second)
{
    Dl_info a, b;
    return dladdr(first, &a) && dladdr(second, &b) && a.dli_fbase == b.dli_fbase;
}

void *program_symbol(const char *name)
{
    void *found = dlsym(RTLD_NEXT, name);
    /* Python loads a module, and with it MPI, outside the global scope. */
    const char *file = NULL;
    for (int i = 0; !found && (file = loaded_file(i)); i++) {
        void *library = *file ? dlopen(file, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (!library)
            continue;
        found = dlsym(library, name);
        if (found && in_one_file(found, &halved))
            found = NULL;
        dlclose(library);
    }
    return found;
}

/* The one beside this file was built with it, so it comes before any on the search path. */
static void *open_halved(void)
{
    Dl_info ours;
    char path[PATH_MAX];
    if (dladdr(&halved, &ours) && realpath(ours.dli_fname, path)) {
        char *name = strrchr(path, '/') + 1;
        snprintf(name, sizeof path - (size_t)(name - path), "%s", HVD_SONAME);
        if (access(path, F_OK) == 0)
            return dlopen(path, RTLD_NOW);
    }
    return dlopen(HVD_SONAME, RTLD_NOW);
}

static void load_halved(void)
{
    /* Without this the program has no MPI, or only a serial stand-in for one. */
    void *init = program_symbol("PMPI_Init");
    Dl_info mpi;
    if (!init || !dladdr(init, &mpi))
        return;
    void *ours = dlopen(MPI_SONAME, RTLD_LAZY | RTLD_NOLOAD);
    if (!ours || dlsym(ours, "PMPI_Init") != init) {
        fprintf(stderr,
                "halved: warning: libhvd_preload.so was built for another MPI (" MPI_SONAME
                ") than this program's (%s), so every call goes to MPI; build Halved with MPICC "
                "set to the program's mpicc\n",
                mpi.dli_fname);
        return;
    }
    /* The program may have linked it already, from another folder. */
    void *library = dlopen(HVD_SONAME, RTLD_NOW | RTLD_NOLOAD);
    if (!library)
        library = open_halved();
    if (!library || !(halved = dlsym(library, "hvd_internal_interposer")))
        fprintf(stderr, "halved: warning: %s, so every call goes to MPI\n", dlerror());
}

const interposer *halved_interposer(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_bool loaded;
    if (!atomic_load_explicit(&loaded, memory_order_acquire)) {
        pthread_once(&once, load_halved);
        loaded = true;
    }
    return halved;
}

/* For a program that found one of our functions by name, while its MPI has none such. */
static int missing(void)
{
    return 1;
}

function *route_find(route *known, const char *name)
{
    void *found = program_symbol(name);
    if (!found) {
        fprintf(stderr, "halved: warning: %s was called, but no loaded MPI has it\n", name);
        return (function *)missing;
    }
    atomic_store(known, (function *)found);
    return (function *)found;
}

function *profiler_find(route *known, const char *name, const char *pmpi_name, function *otherwise)
{
    void *wrapper = program_symbol(name), *in_mpi = program_symbol(pmpi_name);
    function *found = wrapper && !in_one_file(wrapper, in_mpi) ? (function *)wrapper : otherwise;
    atomic_store(known, found);
    return found;
}
