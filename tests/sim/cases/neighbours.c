/* Halved beside other users of NCCL in the process. The simulation ends one in which two of them
 * have work outstanding at once. */
#include "tests/device/gpu.h"
#include "tests/mpi/tensors.h"

#include <dlfcn.h>
#include <nccl.h>

#define NCCL(name) ((__typeof__(nccl##name) *)dlsym(library, "nccl" #name))

static void *library;
static ncclComm_t own;

static void start_own_nccl(void)
{
    ncclUniqueId id = {{0}}, ids[MAX_RANKS];
    library = dlopen("libnccl.so.2", RTLD_LAZY | RTLD_LOCAL);
    if (world.rank == 0)
        CHECK(NCCL(GetUniqueId)(&id) == ncclSuccess);
    world_gather(&id, ids, sizeof id);
    CHECK(NCCL(CommInitRank)(&own, world.size, ids[0], world.rank) == ncclSuccess);
}

/* As a SyncBatchNorm in a backward pass, the program's collective comes before Halved's call on
 * some ranks, and after it on another. */
static void sum_in_mid_collective(bool blocking)
{
    tensor ours = tensor_make(0, 300000, HVD_FLOAT32), theirs = tensor_make(1, 100, HVD_FLOAT32);
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    CHECK_CUDA(cudaStreamSynchronize(NULL));
    for (int is_after = 0; is_after < 2; is_after++) {
        if (is_after == world_is_last())
            CHECK(NCCL(AllReduce)(theirs.buffer, theirs.buffer, theirs.count, ncclFloat32, ncclSum,
                                  own, stream) == ncclSuccess);
        if (!is_after && !blocking)
            tensor_submit(&ours);
        if (!is_after)
            CHECK_OK(blocking ? tensor_reduce(&ours, HVD_SUM) : hvd_wait(ours.handle));
    }
    CHECK_CUDA(cudaStreamSynchronize(stream));
    CHECK_TEXT(tensor_stats(&ours).node_link, "cuda ipc");
    tensor_check(&ours, EVERY_RANK);
    tensor_check(&theirs, EVERY_RANK);
    CHECK_CUDA(cudaStreamDestroy(stream));
    tensor_free(&ours);
    tensor_free(&theirs);
}

/* These two need a process each, in which nothing has loaded NCCL yet. */
CASE(neighbours, nccl_came_first)
{
    START();
    start_own_nccl();
    trial_run((trial){.count = 1000});
    sum_in_mid_collective(true);
    sum_in_mid_collective(false);
}

CASE(neighbours, nccl_comes_later)
{
    START();
    CHECK_TEXT(trial_run((trial){.count = 1000}).stats.node_link, "nccl");
    start_own_nccl();
    sum_in_mid_collective(false);
}
