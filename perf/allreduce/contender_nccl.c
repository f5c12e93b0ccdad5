/* NCCL is loaded at run time, so that the program starts on a machine without it. */
#include "contender.h"

#ifdef HAVE_NCCL

#include "../common/fail.h"
#include "../common/job.h"

#include <dlfcn.h>
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
    __typeof__(&ncclGetUniqueId) get_unique_id;
    __typeof__(&ncclCommInitRank) init_rank;
    __typeof__(&ncclAllReduce) allreduce;
    __typeof__(&ncclCommDestroy) destroy;
    __typeof__(&ncclGetErrorString) error_string;
} nccl;

static ncclComm_t communicator;
static const char *unusable;

static bool load(void)
{
    void *library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
#define FIND(slot, name) (nccl.slot = (__typeof__(&(name)))dlsym(library, #name))
    return library && FIND(get_unique_id, ncclGetUniqueId) && FIND(init_rank, ncclCommInitRank) &&
           FIND(allreduce, ncclAllReduce) && FIND(destroy, ncclCommDestroy) &&
           FIND(error_string, ncclGetErrorString);
#undef FIND
}

/* NCCL takes ranks with different NCCL_HOSTIDs to be on different hosts, and uses the network. */
static bool shares_gpu(const memory *gpu)
{
    struct seat {
        unsigned char uuid[sizeof gpu->uuid];
        char host[64];
    } own = {0}, *all = allocate((size_t)hvd_size(), sizeof own);
    memcpy(own.uuid, gpu->uuid, sizeof own.uuid);
    snprintf(own.host, sizeof own.host, "%s", getenv("NCCL_HOSTID") ? getenv("NCCL_HOSTID") : "");
    MPI_Allgather(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, job_group());
    int users = 0;
    for (int rank = 0; rank < hvd_size(); rank++)
        users += memcmp(&all[rank], &own, sizeof own) == 0;
    free(all);
    return users > 1;
}

/* The worst result on any rank, in words, or NULL. */
static const char *failure(ncclResult_t result)
{
    static char words[256];
    int worst = (int)over_job(result, MPI_MAX);
    if (worst == ncclSuccess)
        return NULL;
    snprintf(words, sizeof words, "NCCL did not start: %s", nccl.error_string((ncclResult_t)worst));
    return words;
}

static const char *start(const memory *gpu)
{
    if (!on_all_ranks(!shares_gpu(gpu)))
        return "ranks share a GPU, which NCCL refuses";
    if (!on_all_ranks(load()))
        return "libnccl.so.2 is not installed on every rank";
    ncclUniqueId id = {0};
    const char *failed = failure(hvd_rank() == 0 ? nccl.get_unique_id(&id) : ncclSuccess);
    if (failed)
        return failed;
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, job_group());
    return failure(nccl.init_rank(&communicator, hvd_size(), id, hvd_rank()));
}

static ncclDataType_t nccl_type(hvd_type type)
{
    switch (type) {
    case HVD_FLOAT32: return ncclFloat32;
    case HVD_FLOAT64: return ncclFloat64;
    case HVD_FLOAT16: return ncclFloat16;
    case HVD_BFLOAT16: return ncclBfloat16;
    case HVD_INT8: return ncclInt8;
    case HVD_INT32: return ncclInt32;
    case HVD_INT64: return ncclInt64;
    case HVD_UINT8: return ncclUint8;
    case HVD_UINT32: return ncclUint32;
    case HVD_UINT64: return ncclUint64;
    default: return ncclNumTypes;
    }
}

static const char *nccl_cannot(const call *wanted)
{
    if (!unusable && nccl_type(wanted->type) == ncclNumTypes)
        return "NCCL lacks this type";
    return unusable;
}

static void nccl_run(const contender *self, const call *wanted)
{
    static const ncclRedOp_t ops[] = {[HVD_SUM] = ncclSum,
                                      [HVD_AVERAGE] = ncclAvg,
                                      [HVD_MIN] = ncclMin,
                                      [HVD_MAX] = ncclMax,
                                      [HVD_PRODUCT] = ncclProd};
    (void)self;
    ncclResult_t result =
        nccl.allreduce(wanted->input, wanted->output, wanted->count, nccl_type(wanted->type),
                       ops[wanted->op], communicator, wanted->place->stream);
    if (result != ncclSuccess)
        fail("ncclAllReduce failed: %s", nccl.error_string(result));
    wanted->place->wait();
}

static void nccl_close(void)
{
    if (!unusable)
        nccl.destroy(communicator);
}

contender nccl_contender(const memory *gpu)
{
    unusable = start(gpu);
    return (contender){.name = "NCCL",
                       .how = "ncclAllReduce and a wait for its stream",
                       .cannot = nccl_cannot,
                       .run = nccl_run,
                       .close = nccl_close};
}

#else

static const char *nccl_cannot(const call *wanted)
{
    (void)wanted;
    return "this build found no nccl.h";
}

contender nccl_contender(const memory *gpu)
{
    (void)gpu;
    return (contender){.name = "NCCL", .cannot = nccl_cannot};
}

#endif
