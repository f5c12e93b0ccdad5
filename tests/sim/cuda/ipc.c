/* Device memory that several processes map. It is a file with no name, whose last page counts the
 * importers. */
#include "tests/sim/cuda/gpu.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct address {
    pid_t process;
    int file;
    size_t bytes;
} address;

static atomic_int *map_count(int file, size_t bytes)
{
    void *count =
        mmap(NULL, sizeof(atomic_int), PROT_READ | PROT_WRITE, MAP_SHARED, file, (off_t)bytes);
    if (count == MAP_FAILED)
        sim_die("cannot map the count of an export's importers");
    return count;
}

static bool peers_are(const char *state)
{
    return sim_setting_is("SIM_PEERS", state);
}

/* Unlike CUDA's, it forgets what the memory held, which spares copying it. */
cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *pointer)
{
    SIM_CALL(__func__);
    region *r = sim_region(pointer);
    if (!r || r->origin != FROM_MALLOC || r->place < 0)
        return sim_error(cudaErrorInvalidValue);
    if (r->start != r->pages || r->importers)
        sim_die("an export is simulated only once, and for whole pages");
    r->file = memfd_create("export", MFD_CLOEXEC);
    if (r->file < 0 || ftruncate(r->file, (off_t)(r->page_bytes + sizeof(atomic_int))))
        sim_die("cannot create an export");
    sim_map_file(r, r->file);
    r->importers = map_count(r->file, r->page_bytes);
    *handle = (cudaIpcMemHandle_t){{0}};
    memcpy(handle, &(address){getpid(), r->file, r->page_bytes}, sizeof(address));
    return cudaSuccess;
}

cudaError_t cudaIpcOpenMemHandle(void **pointer, cudaIpcMemHandle_t handle, unsigned flags)
{
    SIM_CALL(__func__);
    address at;
    memcpy(&at, &handle, sizeof at);
    if (flags != cudaIpcMemLazyEnablePeerAccess || at.process == getpid())
        return sim_error(cudaErrorInvalidValue);
    if (peers_are("none"))
        return sim_error(cudaErrorPeerAccessUnsupported);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)at.process, at.file);
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        sim_die("an export was freed before it was imported");
    SIM_TRY(sim_allocate(pointer, at.bytes, sim_device(), FROM_IMPORT));
    region *r = sim_region(*pointer);
    if (!peers_are("broken"))
        sim_map_file(r, file);
    r->importers = map_count(file, at.bytes);
    ++*r->importers;
    close(file);
    return cudaSuccess;
}

cudaError_t cudaIpcCloseMemHandle(void *pointer)
{
    SIM_CALL(__func__);
    sim_drain();
    sim_release(pointer, true, FROM_IMPORT);
    return cudaSuccess;
}

void sim_end_sharing(region *r)
{
    if (r->origin == FROM_IMPORT)
        --*r->importers;
    else if (*r->importers > 0)
        sim_die("an export was freed while another process had it mapped");
    else
        close(r->file);
    munmap((void *)r->importers, sizeof(atomic_int));
}
