/* Collectives as they are called: checked, grouped, and held until the group is launched. */
#include "tests/sim/nccl/comm.h"

#include <stdio.h>
#include <string.h>

static _Thread_local struct {
    int depth, members;
    ncclComm_t comm;
    ncclResult_t error; /* one bad call fails the group, and none of it runs */
} group;

static ncclResult_t close_group(void)
{
    ncclComm_t comm = group.comm;
    int members = group.members, member = 0;
    group.comm = NULL;
    group.members = 0;
    if (!comm)
        return ncclSuccess;
    static const char *const names[] = {"ncclReduce", "ncclBroadcast", "ncclAllReduce"};
    for (collective *c = comm->held; c; c = c->later)
        snprintf(c->call, sizeof c->call, "%s(count %zu, type %d, op %d, root %d), %d of %d",
                 names[c->kind], c->count, c->type, c->op, c->root, ++member, members);
    if (!comm->blocking)
        sim_fails(SIM_GROUP_THREAD);
    /* NCCL connects lazily, so a communicator's first call of each kind waits for the others. */
    bool first = false;
    for (const collective *c = comm->held; c; c = c->later) {
        first |= !comm->connected[c->kind];
        comm->connected[c->kind] = true;
    }
    if (first && comm->blocking)
        sim_wait_if_held(SIM_CONNECTING);
    return nccl_leave(comm, first ? 4 : sim_random(3));
}

ncclResult_t ncclGroupStart(void)
{
    SIM_LOCKED;
    NCCL_TRY(nccl_enter(__func__, NULL));
    group.depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    SIM_LOCKED;
    if (!group.depth)
        return nccl_fail(ncclInvalidUsage, "no group is open");
    if (--group.depth)
        return ncclSuccess;
    ncclResult_t result = group.error ? group.error : nccl_enter(__func__, NULL);
    group.error = ncclSuccess;
    if (result != ncclSuccess && group.comm)
        group.comm->error = result;
    ncclResult_t closed = close_group();
    return result != ncclSuccess ? result : closed;
}

static void check_buffers(const collective *c)
{
    size_t bytes = c->count * nccl_type_size(c->type);
    bool is_root = c->comm->rank == c->root;
    bool reads = c->kind != BROADCAST || is_root, writes = c->kind != REDUCE || is_root;
    if (reads)
        sim_reach(c->comm->device, c->input, bytes, "NCCL");
    if (writes)
        sim_reach(c->comm->device, c->output, bytes, "NCCL");
    uintptr_t from = (uintptr_t)c->input, to = (uintptr_t)c->output;
    if (reads && writes && from != to && from < to + bytes && to < from + bytes)
        sim_die("NCCL was given buffers that overlap in part");
}

static ncclResult_t hold(const char *call, collective c, cudaStream_t handle)
{
    ncclComm_t comm = c.comm;
    if (!comm || c.root < 0 || c.root >= comm->size || !nccl_type_size(c.type) || c.op > ncclAvg)
        return nccl_fail(ncclInvalidArgument, "bad communicator, root, type or op");
    NCCL_TRY(nccl_enter(call, comm));
    if (sim_crashed())
        return nccl_fail(ncclUnhandledCudaError, "the GPU has failed");
    c.stream = sim_stream(handle);
    if (sim_stream_device(c.stream) != comm->device || (group.comm && group.comm != comm))
        sim_die("%s on another GPU's stream, or in another communicator's group", call);
    if (comm->finalizing)
        sim_die("%s after ncclCommFinalize", call);
    if (!c.count)
        return ncclSuccess;
    check_buffers(&c);

    sim_traffic(comm->device, comm, 1);
    c.work.run = nccl_run;
    c.number = comm->issued++;
    collective **end = &comm->held;
    while (*end)
        end = &(*end)->later;
    *end = memcpy(sim_zeroed(sizeof c), &c, sizeof c);
    group.comm = comm;
    group.members++;
    return ncclSuccess;
}

static ncclResult_t issue(const char *call, collective c, cudaStream_t handle)
{
    SIM_LOCKED;
    ncclResult_t result = hold(call, c, handle);
    if (result != ncclSuccess && group.depth)
        group.error = result;
    return result != ncclSuccess || group.depth ? result : close_group();
}

ncclResult_t ncclReduce(const void *input, void *output, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t handle)
{
    return issue(__func__, (collective){.kind = REDUCE, input, output, count, type, op, root, comm},
                 handle);
}

ncclResult_t ncclBroadcast(const void *input, void *output, size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t handle)
{
    return issue(__func__,
                 (collective){.kind = BROADCAST, input, output, count, type, ncclSum, root, comm},
                 handle);
}

ncclResult_t ncclAllReduce(const void *input, void *output, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t handle)
{
    return issue(__func__, (collective){.kind = ALLREDUCE, input, output, count, type, op, 0, comm},
                 handle);
}
