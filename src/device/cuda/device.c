/* Opening a rank's GPU, and settling with the other ranks how its bytes will travel. */
#include "src/base/hash.h"
#include "src/device/cuda/checked.h"
#include "src/device/cuda/cuda_space.h"
#include "src/device/cuda/marker.h"
#include "src/device/cuda/nccl_link.h"
#include "src/transport/checked.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

struct device {
    int ordinal;
    hvd_status *failure;
    cuda_space space;
    node_link *nccl;
    bool cuda_aware_mpi;
};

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

static bool mpi_takes_device_memory(void)
{
    int (*query)(void) = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    return query && query() == 1;
}

/* NCCL refuses two ranks on one GPU, unless they claim to be on different hosts. */
static hvd_status has_gpu_alone(const device_setup *setup, const char *bus_id, bool *alone)
{
    const char *host = getenv("NCCL_HOSTID");
    int colour = (int)(hash_text(hash_text(0, bus_id), host ? host : "") % INT_MAX);
    MPI_Comm sharers = MPI_COMM_NULL;
    int count = 0;
    TRY_MPI(PMPI_Comm_split(setup->node, colour, 0, &sharers));
    TRY_MPI(PMPI_Comm_size(sharers, &count));
    *alone = count == 1;
    return mpi_checked(PMPI_Comm_free(&sharers));
}

static hvd_status settle_routes(device *d, const device_setup *setup, const char *bus_id,
                                bool *nccl)
{
    *nccl = setup->settings->nccl && setup->crew->layout->fullest > 1;
    if (*nccl)
        TRY(has_gpu_alone(setup, bus_id, nccl));
    int all[] = {*nccl && nccl_version() > 0,
                 setup->settings->cuda_aware != CHOICE_OFF && mpi_takes_device_memory()};
    TRY_MPI(PMPI_Allreduce(MPI_IN_PLACE, all, 2, MPI_INT, MPI_LAND, setup->comm));
    *nccl = all[0];
    d->cuda_aware_mpi = all[1];
    return HVD_OK;
}

static hvd_status enter(device *d, char bus_id[BUS_ID])
{
    TRY(CUDA(cudaSetDevice, d->ordinal));
    return CUDA(cudaDeviceGetPCIBusId, bus_id, BUS_ID, d->ordinal);
}

static hvd_status furnish(device *d, const device_setup *setup)
{
    char bus_id[BUS_ID] = "";
    bool nccl = false;
    TRY(fail_together(setup->comm, enter(d, bus_id)));
    TRY(settle_routes(d, setup, bus_id, &nccl));
    TRY(fail_together(setup->comm, cuda_space_open(&d->space, setup, nccl)));
    if (nccl)
        TRY(nccl_link_open(setup, &d->nccl));
    setup->statistics->device_bytes = d->space.size.memory;
    setup->statistics->scratch_bytes += d->space.size.staging;
    return HVD_OK;
}

hvd_status device_open(const device_setup *setup, device **out)
{
    device *d = calloc(1, sizeof *d);
    hvd_status status =
        fail_together(setup->comm, d ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory"));
    if (d) {
        d->ordinal = setup->ordinal;
        d->failure = setup->failure;
        status = status == HVD_OK ? furnish(d, setup) : status;
    }
    if (status == HVD_OK)
        *out = d;
    else
        device_close(d);
    return status;
}

void device_close(device *d)
{
    if (!d)
        return;
    void *callers = device_callers_context();
    cudaSetDevice(d->ordinal);
    if (d->nccl)
        nccl_link_close(d->nccl);
    cuda_space_close(&d->space);
    markers_free_spare();
    device_restore_context(callers);
    free(d);
}

void device_abandon(device *d)
{
    if (d && d->nccl)
        nccl_link_abort(d->nccl);
}

void device_enter(device *d)
{
    note(d->failure, CUDA(cudaSetDevice, d->ordinal));
}

progress device_connected(device *d)
{
    return d->nccl ? nccl_link_connected(d->nccl) : DONE;
}

device_means device_means_of(device *d)
{
    return (device_means){&d->space.space, d->nccl, d->cuda_aware_mpi};
}
