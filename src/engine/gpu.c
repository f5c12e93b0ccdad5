#include "src/engine/gpu.h"

#include "src/base/hash.h"
#include "src/net/library.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const layout *layout_of(const gpu *g)
{
    return g->config.pipeline->layout;
}

hvd_status gpu_prepare(gpu *g, const gpu_config *config)
{
    g->config = *config;
    g->ordinal = HOST_MEMORY;
    g->identities = calloc((size_t)layout_of(g)->local_size, sizeof *g->identities);
    return g->identities ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory");
}

hvd_status gpu_bind(gpu *g, int ordinal)
{
    if (gpu_is_bound(g) && ordinal != g->ordinal)
        return REFUSE("the buffers are on GPU %d, but this rank has used GPU %d since hvd_init",
                      ordinal, g->ordinal);
    if (!gpu_is_bound(g)) /* the set-up thread may be reading it */
        g->ordinal = ordinal;
    return HVD_OK;
}

/* ---- This rank's part, which runs on the set-up thread ------------------------------------- */

static bool wants_nccl(const gpu *g)
{
    return g->config.settings->nccl && layout_of(g)->fullest > 1;
}

static uint64_t *own_identity(gpu *g)
{
    return &g->identities[layout_of(g)->local_rank];
}

/* NCCL refuses two ranks on one GPU, unless they claim to be on different hosts. */
static hvd_status find_identity(void *argument)
{
    gpu *g = argument;
    char bus_id[BUS_ID] = "";
    TRY(device_select(g->ordinal));
    TRY(device_bus_id(g->ordinal, bus_id));
    const char *host = getenv("NCCL_HOSTID");
    *own_identity(g) = hash_text(hash_text(0, bus_id), host ? host : "");
    g->ready.nccl = wants_nccl(g) && nccl_version() > 0;
    return HVD_OK;
}

static hvd_status open_workspace(gpu *g)
{
    const gpu_config *c = &g->config;
    workspace *w = &g->workspace;
    *w = (workspace){.executor.lanes = LANES_CUDA, .sizes = c->sizes};
    workspace_lay_out(w, c->pipeline, g->ready.nccl);
    TRY(device_open(&g->device, &(device_config){pipeline_channels(c->pipeline), w->memory_bytes,
                                                 w->staging_bytes, c->shared->memory,
                                                 c->shared->bytes, c->failure}));
    w->executor = g->device.executor;
    w->memory = g->device.scratch;
    w->staging = g->device.pinned;
    w->node_memory = g->device.shared;
    workspace_lay_out(w, c->pipeline, g->ready.nccl);
    return HVD_OK;
}

static hvd_status take_resources(void *argument)
{
    gpu *g = argument;
    const gpu_config *c = &g->config;
    TRY(device_select(g->ordinal));
    TRY(open_workspace(g));
    if (!g->ready.nccl)
        return HVD_OK;
    TRY(nccl_comm_create(c->pipeline->depth, &g->nccl));
    nccl_link_open(&g->link, g->nccl, *c->pipeline, c->node, c->failure);
    return layout_of(g)->local_rank == 0 ? nccl_make_id(&g->id) : HVD_OK;
}

static void release_resources(gpu *g)
{
    device_select(g->ordinal);
    if (g->nccl)
        nccl_comm_close(g->nccl);
    g->nccl = NULL;
    device_close(&g->device);
    g->workspace = (workspace){0};
}

static hvd_status undo(void *argument)
{
    gpu *g = argument;
    if (g->nccl)
        nccl_comm_abort(g->nccl);
    release_resources(g);
    return HVD_OK;
}

/* ---- The steps of opening. Each is called until it is DONE. -------------------------------- */

/* A rank that has failed goes on to the next exchange, where the others hear of it. */
static void keep_own_error(gpu *g, hvd_status status)
{
    if (status == HVD_OK)
        return;
    g->ready.failed_rank = layout_of(g)->rank;
    error_save(&g->ready.error, status);
}

static progress run_on_thread(gpu *g, hvd_status (*work)(void *))
{
    hvd_status status = HVD_OK;
    progress made = setup_thread_run(&g->thread, work, g, &status);
    keep_own_error(g, status);
    return made;
}

static progress identify(gpu *g, exchange *e)
{
    (void)e;
    if (!g->step_started)
        g->ready = (gpu_readiness){.failed_rank = INT_MAX,
                                   .cuda_aware_mpi = g->config.settings->cuda_aware != CHOICE_OFF &&
                                                     net_is_cuda_aware()};
    return run_on_thread(g, find_identity);
}

static progress compare_identities(gpu *g, exchange *e)
{
    if (!wants_nccl(g))
        return DONE;
    if (!g->step_started)
        latch_error(e->failure, net_iallgather(g->config.node, g->identities, sizeof *g->identities,
                                               &g->request));
    if (!net_has_completed(&g->request, e->failure))
        return BLOCKED;
    for (int rank = 0; rank < layout_of(g)->local_size; rank++)
        g->ready.nccl &=
            rank == layout_of(g)->local_rank || g->identities[rank] != *own_identity(g);
    return DONE;
}

static size_t merge_readiness(void *unused, const void *lower, const void *higher, void *out)
{
    (void)unused;
    const gpu_readiness *a = lower;
    const gpu_readiness *b = higher;
    gpu_readiness merged = *(b->failed_rank < a->failed_rank ? b : a);
    merged.nccl = a->nccl && b->nccl;
    merged.cuda_aware_mpi = a->cuda_aware_mpi && b->cuda_aware_mpi;
    memcpy(out, &merged, sizeof merged);
    return sizeof merged;
}

static progress agree(gpu *g, exchange *e)
{
    if (!g->step_started) {
        memcpy(e->record, &g->ready, sizeof g->ready);
        exchange_start(e, sizeof g->ready, merge_readiness, NULL);
    }
    progress made = exchange_progress(e);
    if (made == DONE) {
        memcpy(&g->ready, e->record, sizeof g->ready);
        g->failed_on_all = g->ready.error.status != HVD_OK;
    }
    return made;
}

static progress allocate(gpu *g, exchange *e)
{
    (void)e;
    return run_on_thread(g, take_resources);
}

/* NCCL returns at once here, and keeps what it has begun with the calling thread, so this cannot be
 * left to a thread that ends. */
static progress start_nccl(gpu *g, exchange *e)
{
    if (!g->nccl)
        return DONE;
    if (!g->step_started)
        latch_error(e->failure,
                    net_ibroadcast(g->config.node, &g->id, sizeof g->id, 0, &g->request));
    if (!net_has_completed(&g->request, e->failure))
        return BLOCKED;
    const layout *l = layout_of(g);
    keep_own_error(g, nccl_comm_start(g->nccl, &g->id, l->local_rank, l->local_size));
    return DONE;
}

static progress give_up(gpu *g, hvd_status *status)
{
    hvd_status undone = HVD_OK;
    progress made = setup_thread_run(&g->thread, undo, g, &undone);
    if (made != DONE)
        return made;
    if (undone != HVD_OK)
        undo(g);
    g->step = 0;
    g->failed_on_all = false;
    *status = FAIL(g->ready.error.status, "rank %d: %s", g->ready.failed_rank, g->ready.error.text);
    return DONE;
}

progress gpu_open(gpu *g, exchange *e, hvd_status *status)
{
    static progress (*const steps[])(gpu *, exchange *) = {
        identify, compare_identities, agree, allocate, agree, start_nccl, agree};

    *status = HVD_OK;
    if (g->failed_on_all)
        return give_up(g, status);
    if (g->step == sizeof steps / sizeof *steps)
        return DONE;
    progress made = steps[g->step](g, e);
    g->step_started = made != DONE;
    g->step += made == DONE;
    return made == BLOCKED ? BLOCKED : MOVED;
}

/* ---- Afterwards ---------------------------------------------------------------------------- */

bool gpu_is_connected(gpu *g)
{
    return !g->nccl || nccl_comm_is_ready(g->nccl, g->config.failure);
}

void gpu_abandon(gpu *g)
{
    if (!setup_thread_abandon(&g->thread) && g->nccl)
        nccl_comm_abort(g->nccl);
}

void gpu_close(gpu *g)
{
    if (g->identities && gpu_is_bound(g)) {
        void *callers = device_callers_context();
        release_resources(g);
        device_free_spare_markers();
        device_restore_context(callers);
        device_reclaim();
    }
    free(g->identities);
}
