#include "src/device/cuda/nccl_link.h"

#include "src/base/thread.h"
#include "src/device/cuda/checked.h"
#include "src/device/cuda/nccl_library.h"
#include "src/net/checked.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

enum { CLOSING_SECONDS = 10 };

typedef enum task_kind { REDUCE, ALLREDUCE, BROADCAST } task_kind;

/* One channel's part in its row's next group. */
typedef struct task {
    enum { NO_TASK, WIDENED, FILED, ISSUED, FINISHED } state;
    task_kind kind;
    const void *from;
    void *to;
    size_t count;
    element element;
    hvd_op op;
} task;

typedef struct nccl_link {
    node_link link;
    const nccl_library *nccl;
    pipeline pipeline;
    hvd_status *failure;
    ncclUniqueId id;
    ncclComm_t comm;
    cudaStream_t stream;

    MPI_Comm node;
    MPI_Request meeting; /* ahead of the next group */
    uint64_t next_ticket;
    int launching;                      /* the row whose group NCCL is still queueing, or NOBODY */
    cudaEvent_t finished[MAX_CHANNELS]; /* by row */
    task tasks[MAX_CHANNELS];
} nccl_link;

static hvd_status nccl_checked(const nccl_link *n, ncclResult_t result)
{
    if (result == ncclSuccess || result == ncclInProgress)
        return HVD_OK;
    return FAIL(HVD_ERR_DEVICE, "NCCL failed: %s: %s (HVD_NCCL=off does without it)",
                n->nccl->GetErrorString(result), n->nccl->GetLastError(NULL));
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
bool device_nccl_reduces(element wide, hvd_op op)
{
    return nccl_type(wide) != ncclNumTypes &&
           !(element_is_float(wide) && (op == HVD_MIN || op == HVD_MAX));
}

static ncclResult_t enqueue(const nccl_link *n, const task *t, int root)
{
    static const ncclRedOp_t ops[] = {[HVD_SUM] = ncclSum,
                                      [HVD_AVERAGE] = ncclSum,
                                      [HVD_MIN] = ncclMin,
                                      [HVD_MAX] = ncclMax,
                                      [HVD_PRODUCT] = ncclProd};
    ncclDataType_t type = nccl_type(t->element);
    if (t->count == 0)
        return ncclSuccess;
    if (t->kind == BROADCAST)
        return n->nccl->Broadcast(t->from, t->to, t->count, type, root, n->comm, n->stream);
    if (t->kind == ALLREDUCE)
        return n->nccl->AllReduce(t->from, t->to, t->count, type, ops[t->op], n->comm, n->stream);
    return n->nccl->Reduce(t->from, t->to, t->count, type, ops[t->op], root, n->comm, n->stream);
}

static task *row_tasks(nccl_link *n, int row)
{
    return &n->tasks[row * n->pipeline.slices];
}

static bool row_is_filed(nccl_link *n, int row)
{
    for (int slice = 0; slice < n->pipeline.slices; slice++)
        if (row_tasks(n, row)[slice].state != FILED)
            return false;
    return true;
}

/* A group is launched only once all ranks have it ready. NCCL's kernel would otherwise sit on the
 * GPU, waiting, and could hold up a stream that shares its hardware queue: a deadlock. */
static bool all_ranks_ready(nccl_link *n)
{
    int met = 0;
    if (n->meeting == MPI_REQUEST_NULL)
        latch_error(n->failure, mpi_checked(PMPI_Ibarrier(n->node, &n->meeting)));
    return !latch_error(n->failure, mpi_checked(PMPI_Test(&n->meeting, &met, MPI_STATUS_IGNORE))) &&
           met;
}

static hvd_status issue(nccl_link *n, int row)
{
    TRY(nccl_checked(n, n->nccl->GroupStart()));
    hvd_status status = HVD_OK;
    for (int slice = 0; slice < n->pipeline.slices && status == HVD_OK; slice++) {
        task *t = &row_tasks(n, row)[slice];
        t->state = ISSUED;
        status = nccl_checked(n, enqueue(n, t, pipeline_leader(&n->pipeline, slice)));
    }
    ncclResult_t ended = n->nccl->GroupEnd();
    n->launching = row;
    n->next_ticket++;
    return status == HVD_OK ? nccl_checked(n, ended) : status;
}

progress nccl_link_connected(node_link *link)
{
    nccl_link *n = (nccl_link *)link;
    ncclResult_t state = ncclSuccess;
    ncclResult_t asked = n->nccl->CommGetAsyncError(n->comm, &state);
    latch_error(n->failure, nccl_checked(n, asked == ncclSuccess ? state : asked));
    return *n->failure == HVD_OK && state == ncclSuccess ? DONE : BLOCKED;
}

/* Takes a filed task through to its end. */
static progress serve(nccl_link *n, const piece *p)
{
    task *t = &n->tasks[p->channel];
    int row = p->channel / n->pipeline.slices;
    if (t->state != FINISHED && nccl_link_connected(&n->link) != DONE)
        return BLOCKED;
    if (t->state != FINISHED && n->launching != NOBODY) {
        latch_error(n->failure, CUDA(cudaEventRecord, n->finished[n->launching], n->stream));
        n->launching = NOBODY;
        return MOVED;
    }
    if (t->state == FILED && p->ticket == n->next_ticket && row_is_filed(n, row) &&
        all_ranks_ready(n)) {
        latch_error(n->failure, issue(n, row));
        return MOVED;
    }
    if (t->state == ISSUED && cuda_finished(n->failure, cudaEventQuery(n->finished[row])))
        for (int slice = 0; slice < n->pipeline.slices; slice++)
            row_tasks(n, row)[slice].state = FINISHED;
    if (t->state != FINISHED)
        return BLOCKED;
    t->state = NO_TASK;
    return DONE;
}

static progress gather(node_link *link, piece *p)
{
    nccl_link *n = (nccl_link *)link;
    task *t = &n->tasks[p->channel];
    const pass *in = p->pass;
    element wide = pass_wide(in);
    void *sum = in->stages & STAGE_CROSS ? in->space->channels[p->channel].gathered : p->output;

    if (t->state == NO_TASK && p->count > 0 && (p->own.kind != wide || p->own.scale != 1)) {
        exact_job job = exact_job_for(p->count, in->what.op, wide, sum);
        job.first = p->own;
        SPACE_RUN(in->space, p->channel, exact_kernels, &job);
        t->state = WIDENED;
        return MOVED;
    }
    if (t->state == NO_TASK || t->state == WIDENED)
        *t = (task){FILED,
                    in->undivided ? ALLREDUCE : REDUCE,
                    t->state == WIDENED ? sum : p->input,
                    sum,
                    p->count,
                    wide,
                    in->what.op};
    p->own = (operand){sum, wide, 1};
    return serve(n, p);
}

static progress share(node_link *link, piece *p)
{
    nccl_link *n = (nccl_link *)link;
    task *t = &n->tasks[p->channel];
    size_t bytes = p->count * element_size(p->pass->what.type);
    if (t->state == NO_TASK)
        *t = (task){FILED, BROADCAST, p->output, p->output, bytes, HVD_UINT8, HVD_SUM};
    return serve(n, p);
}

hvd_status nccl_link_create(const device_setup *setup, node_link **out)
{
    nccl_link *n = malloc(sizeof *n);
    *out = (node_link *)n;
    if (!n)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    *n = (nccl_link){.link = {"nccl", SIZE_MAX, true, gather, NULL, share},
                     .nccl = nccl_load(),
                     .pipeline = *setup->pipeline,
                     .failure = setup->failure,
                     .node = setup->node,
                     .meeting = MPI_REQUEST_NULL,
                     .launching = NOBODY};
    TRY(cuda_urgent_stream(&n->stream));
    for (int row = 0; row < n->pipeline.depth; row++)
        TRY(CUDA(cudaEventCreateWithFlags, &n->finished[row], cudaEventDisableTiming));
    return n->pipeline.layout->local_rank == 0 ? nccl_checked(n, n->nccl->GetUniqueId(&n->id))
                                               : HVD_OK;
}

hvd_status nccl_link_share_id(node_link *link, MPI_Request *shared)
{
    nccl_link *n = (nccl_link *)link;
    return mpi_checked(PMPI_Ibcast(&n->id, sizeof n->id, MPI_BYTE, 0, n->node, shared));
}

hvd_status nccl_link_start(node_link *link)
{
    nccl_link *n = (nccl_link *)link;
    const layout *l = n->pipeline.layout;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    return nccl_checked(
        n, n->nccl->CommInitRankConfig(&n->comm, l->local_size, n->id, l->local_rank, &config));
}

static void *abort_comm(void *comm)
{
    nccl_load()->CommAbort(comm);
    return NULL;
}

/* Aborting frees GPU memory, and so waits for every kernel there, even one that is stuck. */
void nccl_link_abort(node_link *link)
{
    nccl_link *n = (nccl_link *)link;
    pthread_t aborting;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CLOSING_SECONDS;
    if (n->comm && thread_start(&aborting, abort_comm, n->comm) == 0 &&
        pthread_timedjoin_np(aborting, NULL, &deadline) != 0)
        pthread_detach(aborting);
    n->comm = NULL;
}

static bool finalize(nccl_link *n)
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

void nccl_link_close(node_link *link)
{
    nccl_link *n = (nccl_link *)link;
    if (n->comm && finalize(n))
        n->nccl->CommDestroy(n->comm);
    else
        nccl_link_abort(link);
    for (int row = 0; row < MAX_CHANNELS && n->finished[row]; row++)
        cudaEventDestroy(n->finished[row]);
    if (n->stream)
        cudaStreamDestroy(n->stream);
    free(n);
}
