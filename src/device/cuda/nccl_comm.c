#include "src/device/nccl_comm.h"

#include "src/base/thread.h"
#include "src/device/cuda/checked.h"
#include "src/device/cuda/nccl_library.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(nccl_id) == sizeof(ncclUniqueId), "an id must fit");

enum { CLOSING_SECONDS = 10 };

struct nccl_comm {
    const nccl_library *nccl;
    ncclComm_t comm;
    cudaStream_t stream;
    int event_count;
    cudaEvent_t events[];
};

static hvd_status nccl_checked(ncclResult_t result)
{
    if (result == ncclSuccess || result == ncclInProgress)
        return HVD_OK;
    return FAIL(HVD_ERR_DEVICE, "NCCL failed: %s: %s (HVD_NCCL=off does without it)",
                nccl_load()->GetErrorString(result), nccl_load()->GetLastError(NULL));
}

/* ncclNumTypes if NCCL lacks it. */
static ncclDataType_t nccl_type(element wide)
{
    switch (wide) {
    case HVD_FLOAT32: return ncclFloat32;
    case HVD_FLOAT64: return ncclFloat64;
    case HVD_INT8: return ncclInt8;
    case HVD_INT32: return ncclInt32;
    case HVD_INT64: return ncclInt64;
    case HVD_UINT8: return ncclUint8;
    case HVD_UINT32: return ncclUint32;
    case HVD_UINT64: return ncclUint64;
    default: return ncclNumTypes;
    }
}

/* NCCL's min and max may drop a NaN. */
bool nccl_reduces(element wide, hvd_op op)
{
    return nccl_type(wide) != ncclNumTypes &&
           !(element_is_float(wide) && (op == HVD_MIN || op == HVD_MAX));
}

/* ---- Opening ------------------------------------------------------------------------------- */

hvd_status nccl_comm_create(int events, nccl_comm **out)
{
    nccl_comm *n = *out = calloc(1, sizeof *n + (size_t)events * sizeof(cudaEvent_t));
    if (!n)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    n->nccl = nccl_load();
    TRY(cuda_urgent_stream(&n->stream));
    for (; n->event_count < events; n->event_count++)
        TRY(CUDA(cudaEventCreateWithFlags, &n->events[n->event_count], cudaEventDisableTiming));
    return HVD_OK;
}

hvd_status nccl_make_id(nccl_id *id)
{
    ncclUniqueId made;
    TRY(nccl_checked(nccl_load()->GetUniqueId(&made)));
    memcpy(id, &made, sizeof made);
    return HVD_OK;
}

hvd_status nccl_comm_start(nccl_comm *n, const nccl_id *id, int rank, int size)
{
    ncclUniqueId unique;
    memcpy(&unique, id, sizeof unique);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    return nccl_checked(n->nccl->CommInitRankConfig(&n->comm, size, unique, rank, &config));
}

bool nccl_comm_is_ready(nccl_comm *n, hvd_status *failure)
{
    ncclResult_t state = ncclSuccess;
    ncclResult_t asked = n->nccl->CommGetAsyncError(n->comm, &state);
    return !latch_error(failure, nccl_checked(asked == ncclSuccess ? state : asked)) &&
           state == ncclSuccess;
}

/* ---- Collectives --------------------------------------------------------------------------- */

static ncclResult_t enqueue(const nccl_comm *n, const nccl_task *t)
{
    static const ncclRedOp_t ops[] = {[HVD_SUM] = ncclSum,
                                      [HVD_AVERAGE] = ncclSum,
                                      [HVD_MIN] = ncclMin,
                                      [HVD_MAX] = ncclMax,
                                      [HVD_PRODUCT] = ncclProd};
    ncclDataType_t type = nccl_type(t->type);
    if (t->count == 0)
        return ncclSuccess;
    if (t->kind == NCCL_TASK_BROADCAST)
        return n->nccl->Broadcast(t->from, t->to, t->count, type, t->root, n->comm, n->stream);
    if (t->kind == NCCL_TASK_ALLREDUCE)
        return n->nccl->AllReduce(t->from, t->to, t->count, type, ops[t->op], n->comm, n->stream);
    return n->nccl->Reduce(t->from, t->to, t->count, type, ops[t->op], t->root, n->comm, n->stream);
}

hvd_status nccl_comm_launch(nccl_comm *n, const nccl_task *tasks, int count)
{
    TRY(nccl_checked(n->nccl->GroupStart()));
    hvd_status status = HVD_OK;
    for (int i = 0; i < count && status == HVD_OK; i++)
        status = nccl_checked(enqueue(n, &tasks[i]));
    ncclResult_t ended = n->nccl->GroupEnd();
    return status == HVD_OK ? nccl_checked(ended) : status;
}

hvd_status nccl_comm_record(nccl_comm *n, int event)
{
    return CUDA(cudaEventRecord, n->events[event], n->stream);
}

bool nccl_comm_has_passed(nccl_comm *n, int event, hvd_status *failure)
{
    return cuda_finished(failure, cudaEventQuery(n->events[event]));
}

/* ---- Closing ------------------------------------------------------------------------------- */

static void *abort_comm(void *comm)
{
    nccl_load()->CommAbort(comm);
    return NULL;
}

/* Aborting frees GPU memory, and so waits for every kernel there, even one that is stuck. */
void nccl_comm_abort(nccl_comm *n)
{
    pthread_t aborting;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CLOSING_SECONDS;
    if (n->comm && thread_start(&aborting, abort_comm, n->comm) == 0 &&
        pthread_timedjoin_np(aborting, NULL, &deadline) != 0)
        pthread_detach(aborting);
    n->comm = NULL;
}

static bool finalize(nccl_comm *n)
{
    ncclResult_t state = n->nccl->CommFinalize(n->comm);
    double end = seconds_now() + CLOSING_SECONDS;
    while (state == ncclSuccess || state == ncclInProgress) {
        if (n->nccl->CommGetAsyncError(n->comm, &state) != ncclSuccess || seconds_now() > end)
            return false;
        if (state == ncclSuccess)
            return true;
        sched_yield();
    }
    return false;
}

void nccl_comm_close(nccl_comm *n)
{
    if (n->comm && finalize(n))
        n->nccl->CommDestroy(n->comm);
    else
        nccl_comm_abort(n);
    for (int i = 0; i < n->event_count; i++)
        cudaEventDestroy(n->events[i]);
    if (n->stream)
        cudaStreamDestroy(n->stream);
    free(n);
}
