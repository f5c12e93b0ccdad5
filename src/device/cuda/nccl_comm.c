#include "src/device/nccl_comm.h"

#include "src/base/pause.h"
#include "src/base/thread.h"
#include "src/device/cuda/checked.h"
#include "src/device/cuda/nccl_library.h"
#include "src/device/device.h"
#include "src/device/driver.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(nccl_id) == sizeof(ncclUniqueId), "an id must fit");

enum {
    CLOSING_SECONDS = 10,
    TRIAL_STEP = 32 /* from the size of one trial allreduce to the next */
};
#define TRIAL_NAP 100e-6

struct nccl_comm {
    const nccl_library *nccl;
    int ordinal;
    void *context; /* of that GPU */
    atomic_bool interrupted;
    ncclComm_t comm;
    cudaStream_t stream;
    int event_count;
    cudaEvent_t events[];
};

static hvd_status nccl_checked(ncclResult_t result)
{
    if (result == ncclSuccess)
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

hvd_status nccl_comm_launch(nccl_comm *n, const nccl_task *tasks, int count, int event)
{
    TRY(nccl_checked(n->nccl->GroupStart()));
    hvd_status status = HVD_OK;
    for (int i = 0; i < count && status == HVD_OK; i++)
        status = nccl_checked(enqueue(n, &tasks[i]));
    ncclResult_t ended = n->nccl->GroupEnd();
    TRY(status == HVD_OK ? nccl_checked(ended) : status);
    return CUDA(cudaEventRecord, n->events[event], n->stream);
}

bool nccl_comm_has_passed(nccl_comm *n, int event, hvd_status *failure)
{
    ncclResult_t state = ncclSuccess;
    ncclResult_t asked = n->nccl->CommGetAsyncError(n->comm, &state);
    return !latch_error(failure, nccl_checked(asked == ncclSuccess ? state : asked)) &&
           cuda_finished(failure, cudaEventQuery(n->events[event]));
}

/* ---- Opening ------------------------------------------------------------------------------- */

hvd_status nccl_comm_create(int ordinal, int events, nccl_comm **out)
{
    nccl_comm *n = *out = calloc(1, sizeof *n + (size_t)events * sizeof(cudaEvent_t));
    if (!n)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    n->nccl = nccl_load();
    n->ordinal = ordinal;
    TRY(cuda_urgent_stream(&n->stream));
    n->context = driver_context();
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

/* It waits for the end, so that no kernel is left running if the next launch never returns. */
static hvd_status try_out(nccl_comm *n, enum nccl_task_kind kind, void *data, size_t count)
{
    nccl_task task = {kind, data, data, count, HVD_FLOAT32, HVD_SUM, 0};
    hvd_status status = n->interrupted ? HVD_OK : nccl_comm_launch(n, &task, 1, 0);
    while (status == HVD_OK && !n->interrupted && !nccl_comm_has_passed(n, 0, &status))
        nap(TRIAL_NAP);
    if (!n->interrupted)
        return status;
    nccl_comm_abort(n);
    return FAIL(HVD_ERR_DEVICE, "connecting NCCL was interrupted");
}

/* NCCL connects each of its algorithms at the first call that uses it, and for an allreduce the
 * size decides which. */
hvd_status nccl_comm_connect(nccl_comm *n, const nccl_meeting *m)
{
    ncclUniqueId unique;
    ncclComm_t made = NULL;
    memcpy(&unique, &m->id, sizeof unique);
    TRY(nccl_checked(n->nccl->CommInitRank(&made, m->size, unique, m->rank)));
    n->comm = made;
    TRY(try_out(n, NCCL_TASK_REDUCE, m->scratch, 1));
    TRY(try_out(n, NCCL_TASK_BROADCAST, m->scratch, 1));
    for (size_t count = m->allreduce_bytes / sizeof(float); count > 0; count /= TRIAL_STEP)
        TRY(try_out(n, NCCL_TASK_ALLREDUCE, m->scratch, count));
    return HVD_OK;
}

void nccl_comm_interrupt(nccl_comm *n)
{
    n->interrupted = true;
}

/* ---- Closing ------------------------------------------------------------------------------- */

typedef struct ending {
    ncclResult_t (*end)(ncclComm_t comm);
    ncclComm_t comm;
    int ordinal;
    void *context;
} ending;

/* A new thread starts on GPU 0, where NCCL's calls would make a context for every rank. After a
 * kernel has crashed device_enter fails, and only the driver can still choose the GPU. */
static void *run_ending(void *argument)
{
    ending *e = argument;
    device_visit visit;
    if (device_enter(e->ordinal, &visit) != HVD_OK)
        driver_set_context(e->context);
    e->end(e->comm);
    free(e);
    return NULL;
}

/* Both ways of ending free GPU memory, and so wait for every kernel there, even a stuck one. */
static void end_on_a_thread(nccl_comm *n, ncclResult_t (*end)(ncclComm_t))
{
    ending *e = n->comm ? malloc(sizeof *e) : NULL;
    if (!e)
        return;
    *e = (ending){end, n->comm, n->ordinal, n->context};
    n->comm = NULL;
    pthread_t thread;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CLOSING_SECONDS;
    if (thread_start(&thread, run_ending, e) != 0)
        run_ending(e);
    else if (pthread_timedjoin_np(thread, NULL, &deadline) != 0)
        pthread_detach(thread);
}

void nccl_comm_abort(nccl_comm *n)
{
    end_on_a_thread(n, n->nccl->CommAbort);
}

void nccl_comm_close(nccl_comm *n)
{
    end_on_a_thread(n, n->nccl->CommDestroy);
    for (int i = 0; i < n->event_count; i++)
        cudaEventDestroy(n->events[i]);
    if (n->stream)
        cudaStreamDestroy(n->stream);
    free(n);
}
