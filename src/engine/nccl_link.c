#include "src/engine/nccl_link.h"

static bool row_is_ready(const nccl_link *n, int row)
{
    for (int slice = 0; slice < n->pipeline.slices; slice++)
        if (n->states[row * n->pipeline.slices + slice] != TASK_READY)
            return false;
    return true;
}

static void set_row(nccl_link *n, int row, int state)
{
    for (int slice = 0; slice < n->pipeline.slices; slice++)
        n->states[row * n->pipeline.slices + slice] = state;
}

/* A group is launched only once all ranks have it ready. NCCL's kernel would otherwise sit on the
 * GPU, waiting, and could hold up a stream that shares its hardware queue, which is a deadlock. */
static bool all_ranks_ready(nccl_link *n)
{
    if (!n->barrier.active)
        latch_error(n->failure, net_ibarrier(n->node, &n->barrier));
    return net_has_completed(&n->barrier, n->failure);
}

static void launch(nccl_link *n, int row)
{
    int slices = n->pipeline.slices;
    latch_error(n->failure, nccl_comm_launch(n->nccl, &n->tasks[row * slices], slices, row));
    set_row(n, row, TASK_LAUNCHED);
    n->next_sequence++;
}

/* Takes a task that is ready through to its end. */
static progress advance(nccl_link *n, const piece *p)
{
    int row = p->channel / n->pipeline.slices;
    if (p->sequence == n->next_sequence && row_is_ready(n, row) && all_ranks_ready(n)) {
        launch(n, row);
        return MOVED;
    }
    if (n->states[p->channel] == TASK_LAUNCHED && nccl_comm_has_passed(n->nccl, row, n->failure))
        set_row(n, row, TASK_FINISHED);
    if (n->states[p->channel] != TASK_FINISHED)
        return BLOCKED;
    n->states[p->channel] = TASK_NONE;
    return DONE;
}

static void file_task(nccl_link *n, const piece *p, nccl_task task)
{
    task.root = pipeline_leader(&n->pipeline, p->channel);
    n->tasks[p->channel] = task;
    n->states[p->channel] = TASK_READY;
}

static progress gather(node_link *link, piece *p)
{
    nccl_link *n = (nccl_link *)link;
    const pass *in = p->pass;
    const workspace *w = in->route.workspace;
    element wide = pass_wide(in);
    void *sum = in->phases_run & WITH_NETWORK ? w->channels[p->channel].node_sum : p->output;
    bool is_new = n->states[p->channel] == TASK_NONE;
    if (is_new && p->count > 0 && (p->contribution.kind != wide || p->contribution.scale != 1)) {
        exact_job job = exact_job_for(p->count, in->what.op, wide, sum);
        job.first = p->contribution;
        EXECUTOR_RUN(&w->executor, p->channel, exact_kernels, &job);
        n->states[p->channel] = TASK_WIDENED;
        return MOVED;
    }
    if (is_new || n->states[p->channel] == TASK_WIDENED)
        file_task(n, p,
                  (nccl_task){in->undivided ? NCCL_TASK_ALLREDUCE : NCCL_TASK_REDUCE,
                              is_new ? p->input : sum, sum, p->count, wide, .op = in->what.op});
    p->contribution = (operand){sum, wide, 1};
    return advance(n, p);
}

static progress broadcast(node_link *link, piece *p)
{
    nccl_link *n = (nccl_link *)link;
    size_t bytes = p->count * element_size(p->pass->what.type);
    if (n->states[p->channel] == TASK_NONE)
        file_task(n, p,
                  (nccl_task){NCCL_TASK_BROADCAST, p->output, p->output, bytes, .type = HVD_UINT8});
    return advance(n, p);
}

void nccl_link_open(nccl_link *n, nccl_comm *nccl, pipeline p, net_comm node, hvd_status *failure)
{
    *n = (nccl_link){.link = {"nccl", SIZE_MAX, true, gather, NULL, broadcast},
                     .nccl = nccl,
                     .pipeline = p,
                     .node = node};
    n->failure = failure;
}
