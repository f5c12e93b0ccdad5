/* Opening a rank's GPU, and settling with the other ranks how its bytes will travel. */
#include "src/base/hash.h"
#include "src/device/cuda/checked.h"
#include "src/device/cuda/cuda_space.h"
#include "src/device/cuda/marker.h"
#include "src/device/cuda/nccl_link.h"
#include "src/device/cuda/setup_thread.h"
#include "src/net/checked.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What one rank, or after merging all ranks, can do so far. */
typedef struct readiness {
    int failed_rank; /* the lowest, or INT_MAX */
    hvd_status status;
    char why[ERROR_TEXT];
    bool nccl, cuda_aware_mpi;
} readiness;

struct device {
    device_setup setup;
    cuda_space space;
    node_link *nccl;
    readiness ready;

    /* While it is being opened. */
    size_t step;
    bool step_started, failed_on_all;
    MPI_Request request;
    setup_thread thread;
    uint64_t gpus[]; /* a hash for each rank of the node */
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

hvd_status device_create(const device_setup *setup, device **out)
{
    *out =
        calloc(1, sizeof(device) + (size_t)setup->pipeline->layout->local_size * sizeof(uint64_t));
    if (!*out)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    (*out)->setup = *setup;
    return HVD_OK;
}

/* ---- This rank's part, which runs on the set-up thread ------------------------------------- */

static bool wants_nccl(const device *d)
{
    return d->setup.settings->nccl && d->setup.pipeline->layout->fullest > 1;
}

static uint64_t *own_gpu(device *d)
{
    return &d->gpus[d->setup.pipeline->layout->local_rank];
}

/* NCCL refuses two ranks on one GPU, unless they claim to be on different hosts. */
static hvd_status identify_gpu(void *argument)
{
    device *d = argument;
    char bus_id[BUS_ID] = "";
    TRY(CUDA(cudaSetDevice, d->setup.ordinal));
    TRY(CUDA(cudaDeviceGetPCIBusId, bus_id, BUS_ID, d->setup.ordinal));
    const char *host = getenv("NCCL_HOSTID");
    *own_gpu(d) = hash_text(hash_text(0, bus_id), host ? host : "");
    d->ready.nccl = wants_nccl(d) && nccl_version() > 0;
    return HVD_OK;
}

static hvd_status take_resources(void *argument)
{
    device *d = argument;
    TRY(CUDA(cudaSetDevice, d->setup.ordinal));
    TRY(cuda_space_open(&d->space, &d->setup, d->ready.nccl));
    return d->ready.nccl ? nccl_link_create(&d->setup, &d->nccl) : HVD_OK;
}

static void release_resources(device *d)
{
    cudaSetDevice(d->setup.ordinal);
    if (d->nccl)
        nccl_link_close(d->nccl);
    cuda_space_close(&d->space);
    d->nccl = NULL;
    d->space = (cuda_space){0};
}

static hvd_status undo(void *argument)
{
    device *d = argument;
    if (d->nccl)
        nccl_link_abort(d->nccl);
    release_resources(d);
    return HVD_OK;
}

/* ---- The steps of opening. Each is called until it is DONE. -------------------------------- */

/* A rank that has failed goes on to the next agreement, where the others hear of it. */
static void note_own(device *d, hvd_status status)
{
    if (status == HVD_OK)
        return;
    d->ready.failed_rank = d->setup.exchange->rank;
    d->ready.status = status;
    snprintf(d->ready.why, sizeof d->ready.why, "%s", hvd_last_error());
}

static progress run_on_thread(device *d, hvd_status (*work)(void *))
{
    hvd_status status = HVD_OK;
    progress made = setup_thread_run(&d->thread, work, d, &status);
    note_own(d, status);
    return made;
}

static bool request_completed(device *d)
{
    int done = 0;
    return *d->setup.failure == HVD_OK &&
           !latch_error(d->setup.failure,
                        mpi_checked(PMPI_Test(&d->request, &done, MPI_STATUS_IGNORE))) &&
           done;
}

static bool mpi_takes_device_memory(void)
{
    int (*query)(void) = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    return query && query() == 1;
}

static progress identify(device *d)
{
    if (!d->step_started)
        d->ready = (readiness){.failed_rank = INT_MAX,
                               .cuda_aware_mpi = d->setup.settings->cuda_aware != CHOICE_OFF &&
                                                 mpi_takes_device_memory()};
    return run_on_thread(d, identify_gpu);
}

static progress compare_gpus(device *d)
{
    if (!wants_nccl(d))
        return DONE;
    if (!d->step_started)
        latch_error(d->setup.failure,
                    mpi_checked(PMPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, d->gpus, 1,
                                                MPI_UINT64_T, d->setup.node, &d->request)));
    if (!request_completed(d))
        return BLOCKED;
    for (const uint64_t *gpu = d->gpus; gpu < d->gpus + d->setup.pipeline->layout->local_size;
         gpu++)
        d->ready.nccl &= gpu == own_gpu(d) || *gpu != *own_gpu(d);
    return DONE;
}

static size_t merge_readiness(void *unused, const void *lower, const void *higher, void *out)
{
    (void)unused;
    const readiness *a = lower;
    const readiness *b = higher;
    readiness merged = *(b->failed_rank < a->failed_rank ? b : a);
    merged.nccl = a->nccl && b->nccl;
    merged.cuda_aware_mpi = a->cuda_aware_mpi && b->cuda_aware_mpi;
    memcpy(out, &merged, sizeof merged);
    return sizeof merged;
}

static progress agree(device *d)
{
    exchange *e = d->setup.exchange;
    if (!d->step_started) {
        memcpy(e->record, &d->ready, sizeof d->ready);
        exchange_start(e, sizeof d->ready, merge_readiness, NULL);
    }
    progress made = exchange_progress(e);
    if (made == DONE) {
        memcpy(&d->ready, e->record, sizeof d->ready);
        d->failed_on_all = d->ready.status != HVD_OK;
    }
    return made;
}

static progress allocate(device *d)
{
    return run_on_thread(d, take_resources);
}

/* NCCL returns at once here, and keeps what it has begun with the calling thread, so this cannot be
 * left to a thread that ends. */
static progress start_nccl(device *d)
{
    if (!d->nccl)
        return DONE;
    if (!d->step_started)
        latch_error(d->setup.failure, nccl_link_share_id(d->nccl, &d->request));
    if (!request_completed(d))
        return BLOCKED;
    note_own(d, nccl_link_start(d->nccl));
    return DONE;
}

static progress give_up(device *d, hvd_status *status)
{
    hvd_status undone = HVD_OK;
    progress made = setup_thread_run(&d->thread, undo, d, &undone);
    if (made != DONE)
        return made;
    if (undone != HVD_OK)
        undo(d);
    d->step = 0;
    d->failed_on_all = false;
    *status = FAIL(d->ready.status, "rank %d: %s", d->ready.failed_rank, d->ready.why);
    return DONE;
}

progress device_open(device *d, hvd_status *status)
{
    static progress (*const steps[])(device *) = {identify, compare_gpus, agree, allocate,
                                                  agree,    start_nccl,   agree};
    enum { STEPS = sizeof steps / sizeof *steps };
    *status = HVD_OK;
    if (d->failed_on_all)
        return give_up(d, status);
    if (d->step == STEPS)
        return DONE;
    progress made = steps[d->step](d);
    d->step_started = made != DONE;
    d->step += made == DONE;
    if (d->step == STEPS && !d->failed_on_all) {
        d->setup.statistics->device_bytes = d->space.size.memory;
        d->setup.statistics->scratch_bytes += d->space.size.staging;
    }
    return made == BLOCKED ? BLOCKED : MOVED;
}

/* ---- Afterwards ---------------------------------------------------------------------------- */

void device_close(device *d)
{
    if (!d)
        return;
    void *callers = device_callers_context();
    release_resources(d);
    markers_free_spare();
    device_restore_context(callers);
    device_reclaim();
    free(d);
}

void device_abandon(device *d)
{
    if (d && !setup_thread_abandon(&d->thread) && d->nccl)
        nccl_link_abort(d->nccl);
}

void device_enter(device *d)
{
    latch_error(d->setup.failure, CUDA(cudaSetDevice, d->setup.ordinal));
}

progress device_connected(device *d)
{
    return d->nccl ? nccl_link_connected(d->nccl) : DONE;
}

device_means device_means_of(device *d)
{
    return (device_means){&d->space.space, d->nccl, d->ready.cuda_aware_mpi};
}
