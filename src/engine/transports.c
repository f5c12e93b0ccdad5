#include "src/engine/transports.h"

#include "src/device/threads.h"
#include "src/net/bootstrap.h"

/* Below this, an asynchronous call does better to be fused with others. */
enum { SMALL_ASYNCHRONOUS = 256 << 10 };

/* If shared memory is short, a shallower pipeline is better than no hierarchy. */
static hvd_status share_memory(transports *t, net_comm comm, const settings *s)
{
    const layout *nodes = t->pipeline.layout;
    char obstacle[SHM_OBSTACLE] = "";
    TRY(net_split(comm, nodes->node, nodes->rank, &t->node));
    for (; t->pipeline.depth > 0; t->pipeline.depth /= 2) {
        bool opened = false;
        TRY(shm_link_open(&t->shm, comm, t->node, t->pipeline, s->shared_memory, &opened,
                          obstacle));
        if (opened) {
            t->host_link = &t->shm.link;
            return HVD_OK;
        }
    }
    if (nodes->rank == 0 && *obstacle)
        warning("%s. So every rank acts as a node of its own, which is slower; "
                "HVD_SHARED_MEMORY=off hides this warning",
                obstacle);
    return HVD_OK;
}

hvd_status transports_connect(transports *t, net_comm comm, const layout *nodes, const settings *s,
                              int depth)
{
    TRY(fail_together(comm, layout_make(&t->flat, nodes->rank, nodes->size, NULL)));
    t->pipeline = pipeline_for(nodes, depth);
    if (nodes->fullest == 1)
        return HVD_OK;
    if (nodes->nodes > 1 || s->selective)
        TRY(share_memory(t, comm, s));
    if (!t->host_link)
        t->pipeline = pipeline_for(&t->flat, depth);
    return HVD_OK;
}

hvd_status transports_allocate(transports *t, const settings *s, const buffer_sizes sizes[2],
                               int threads, hvd_status *failure)
{
    TRY(workspace_open_on_host(&t->host, &t->pipeline, sizes[false], s->simd, threads));
    return gpu_prepare(&t->gpu,
                       &(gpu_config){s, &t->pipeline, sizes[true], t->node, &t->shm, failure});
}

void transports_abandon(transports *t)
{
    gpu_abandon(&t->gpu);
    threads_detach(&t->host.executor);
}

void transports_disconnect(transports *t)
{
    workspace_close_on_host(&t->host);
    gpu_disconnect(&t->gpu);
    shm_link_close(&t->shm);
    layout_free(&t->flat);
    net_free(&t->node);
}

void transports_close(transports *t)
{
    gpu_close(&t->gpu);
}

size_t transports_host_bytes(const transports *t)
{
    return t->host.memory_bytes + t->gpu.workspace.staging_bytes +
           t->shm.segment.bytes / (size_t)t->pipeline.layout->local_size;
}

/* ---- Routes -------------------------------------------------------------------------------- */

/* The host has to read the size of such a message before it sends it. */
static bool has_varying_sizes(const codec *chosen)
{
    return codec_packs(chosen) || extras_of(chosen)->varies;
}

/* A blocking call takes its turn at NCCL or at a CUDA-aware MPI in the program's own order. Any
 * other would take it at any moment, which is safe only if the user says so. */
static bool may_take_turn(choice setting, bool blocking)
{
    return blocking || setting == CHOICE_ON;
}

/* NCCL and CUDA-aware MPI can deadlock if they run at once. */
bool transports_must_stage(const transports *t, const codec *chosen, bool blocking)
{
    const gpu *g = &t->gpu;
    return has_varying_sizes(chosen) || !g->ready.cuda_aware_mpi || g->nccl ||
           !may_take_turn(g->config.settings->cuda_aware, blocking);
}

void transports_route(transports *t, call *c, bool on_gpu, bool blocking)
{
    plan *p = &c->plan;
    p->route.workspace = transports_workspace(t, on_gpu);
    p->route.link = transports_shared_link(t, on_gpu);
    if (!on_gpu)
        return;

    gpu *g = &t->gpu;
    const codec *chosen = p->codec.codec;
    element wide = element_wide(c->what.type, c->what.op);
    /* NCCL takes one call at a time, whereas the other link lets small ones travel together. */
    bool may_fuse = !blocking && c->what.count * element_size(c->what.type) < SMALL_ASYNCHRONOUS;
    bool by_nccl = g->nccl && may_take_turn(g->config.settings->nccl, blocking) && !may_fuse &&
                   nccl_reduces(wide, c->what.op) && !extras_of(chosen)->rounds;
    /* Stages that run apart hand their results over in the output buffer. */
    bool fits_output = wide == (element)c->what.type && !c->adds_state;
    if (by_nccl)
        p->route.link = &g->link.link;
    if (t->pipeline.layout->nodes == 1) {
        p->body = by_nccl && fits_output ? BODY_UNDIVIDED : BODY_PIPELINED;
        return;
    }
    /* HVD_CUDA_AWARE=on lets NCCL and CUDA-aware MPI take turns. */
    p->exclusive =
        g->nccl && g->ready.cuda_aware_mpi && g->config.settings->cuda_aware == CHOICE_ON;
    bool takes_turns = p->exclusive && (fits_output || !by_nccl) && !has_varying_sizes(chosen);
    p->route.staged = !takes_turns && transports_must_stage(t, chosen, blocking);
    p->body = by_nccl && !p->route.staged ? BODY_ALTERNATING : BODY_PIPELINED;
}
