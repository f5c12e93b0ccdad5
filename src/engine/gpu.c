#include "src/engine/gpu.h"

#include "src/base/hash.h"
#include "src/device/turns.h"
#include "src/net/library.h"

#include <limits.h>
#include <math.h>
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
    g->cards = calloc((size_t)layout_of(g)->local_size, sizeof *g->cards);
    return g->cards ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory");
}

hvd_status gpu_bind(gpu *g, int ordinal)
{
    if (gpu_is_bound(g) && ordinal != g->ordinal)
        return REFUSE("the buffers are on GPU %d, but this rank has used GPU %d since hvd_init",
                      ordinal, g->ordinal);
    if (!gpu_is_bound(g)) { /* the set-up thread may be reading it */
        g->ordinal = ordinal;
        device_hold();
    }
    return HVD_OK;
}

/* ---- This rank's part, which runs on the set-up thread ------------------------------------- */

static bool has_node_links(const gpu *g)
{
    return layout_of(g)->fullest > 1;
}

static gpu_card *own_card(gpu *g)
{
    return &g->cards[layout_of(g)->local_rank];
}

static bool allows(const gpu *g, choice setting)
{
    return setting == CHOICE_ON || (setting == CHOICE_AUTO && g->has_turns);
}

static bool can_use_nccl(const gpu *g)
{
    choice setting = g->config.settings->nccl;
    if (!allows(g, setting) || !has_node_links(g))
        return false;
    if (setting == CHOICE_ON && nccl_version() == 0 && layout_of(g)->local_rank == 0)
        warning("HVD_NCCL is on, but %s; going on without NCCL", nccl_why_absent());
    return nccl_version() > 0;
}

/* NCCL refuses two ranks on one GPU, unless they claim to be on different hosts. */
static hvd_status fill_in_card(gpu *g)
{
    char bus_id[BUS_ID] = "";
    TRY(device_bus_id(g->ordinal, bus_id));
    const char *host = getenv("NCCL_HOSTID");
    g->ready.nccl = can_use_nccl(g);
    g->ready.cuda_ipc = g->config.settings->cuda_ipc && has_node_links(g) &&
                        gpu_slots_export(&g->slots, g->config.pipeline);
    *own_card(g) = (gpu_card){hash_text(hash_text(0, bus_id), host ? host : ""), g->slots.made};
    return HVD_OK;
}

static hvd_status read_cards(gpu *g)
{
    for (int rank = 0; rank < layout_of(g)->local_size; rank++)
        g->ready.nccl &=
            rank == layout_of(g)->local_rank || g->cards[rank].identity != own_card(g)->identity;
    g->ready.cuda_ipc =
        g->ready.cuda_ipc && gpu_slots_import(&g->slots, &g->cards->slots, sizeof *g->cards);
    return HVD_OK;
}

static hvd_status open_workspace(gpu *g)
{
    const gpu_config *c = &g->config;
    segment shared = g->ready.cuda_ipc ? (segment){0} : c->on_host->segment;
    workspace *w = &g->workspace;
    *w = (workspace){.executor.lanes = LANES_CUDA, .sizes = c->sizes};
    workspace_lay_out(w, c->pipeline, g->ready.nccl);
    TRY(device_open(&g->device,
                    &(device_config){g->ordinal, pipeline_channels(c->pipeline), w->memory_bytes,
                                     w->staging_bytes, shared.memory, shared.bytes, c->failure}));
    w->executor = g->device.executor;
    w->memory = g->device.scratch;
    w->staging = g->device.pinned;
    workspace_lay_out(w, c->pipeline, g->ready.nccl);
    g->shared = g->ready.cuda_ipc ? gpu_slots_link(&g->slots, c->on_host)
                                  : shm_link_seen_from(c->on_host, g->device.shared);
    return HVD_OK;
}

static hvd_status take_resources(gpu *g)
{
    const gpu_config *c = &g->config;
    if (!g->ready.cuda_ipc)
        gpu_slots_drop_imports(&g->slots);
    TRY(open_workspace(g));
    if (!g->ready.nccl)
        return HVD_OK;
    TRY(nccl_comm_create(g->ordinal, c->pipeline->depth, &g->nccl));
    nccl_link_open(&g->link, g->nccl, *c->pipeline, c->node, c->failure);
    return layout_of(g)->local_rank == 0 ? nccl_make_id(&g->id) : HVD_OK;
}

static hvd_status drop_export(gpu *g)
{
    gpu_slots_drop_export(&g->slots);
    return HVD_OK;
}

static hvd_status meet_by_nccl(gpu *g)
{
    const layout *l = layout_of(g);
    const workspace *w = &g->workspace;
    return nccl_comm_connect(g->nccl, &(nccl_meeting){g->id, l->local_rank, l->local_size,
                                                      w->channels[0].node_sum,
                                                      l->nodes == 1 ? w->sizes.piece_bytes : 0});
}

/* Its own slots stay, since other ranks may still have them mapped. */
static hvd_status release_resources(gpu *g)
{
    if (g->nccl)
        nccl_comm_close(g->nccl);
    g->nccl = NULL;
    gpu_slots_drop_imports(&g->slots);
    device_close(&g->device);
    g->workspace = (workspace){0};
    return HVD_OK;
}

static hvd_status work_on_gpu(void *argument)
{
    gpu *g = argument;
    device_visit visit;
    hvd_status status = device_enter(g->ordinal, &visit);
    if (status == HVD_OK)
        status = g->work(g);
    device_leave(&visit);
    return status;
}

/* ---- The steps of opening. Each is called until it is DONE. -------------------------------- */

static progress run_on_thread(gpu *g, hvd_status (*work)(gpu *), hvd_status *status)
{
    if (!g->thread.running)
        g->work = work;
    return setup_thread_run(&g->thread, work_on_gpu, g, status);
}

/* A rank that has failed goes on to the next exchange, where the others hear of it. */
static progress attempt(gpu *g, hvd_status (*work)(gpu *))
{
    hvd_status status = HVD_OK;
    progress made = run_on_thread(g, work, &status);
    if (status != HVD_OK) {
        g->ready.failed_rank = layout_of(g)->rank;
        error_save(&g->ready.error, status);
    }
    return made;
}

static void release_turns(gpu *g)
{
    if (g->has_turns)
        turns_release();
    g->has_turns = false;
}

/* Only blocking calls would use the turns, so a program that starts otherwise is spared the cost.
 */
static progress identify(gpu *g, exchange *e)
{
    (void)e;
    const settings *s = g->config.settings;
    if (!g->step_started) {
        bool wants_turns = s->nccl != CHOICE_OFF || s->cuda_aware != CHOICE_OFF;
        g->has_turns = wants_turns && g->for_blocking_call && turns_claim();
        g->ready =
            (gpu_readiness){.failed_rank = INT_MAX,
                            .cuda_aware_mpi = allows(g, s->cuda_aware) && net_is_cuda_aware()};
    }
    return attempt(g, fill_in_card);
}

static progress swap_cards(gpu *g, exchange *e)
{
    if (!has_node_links(g))
        return DONE;
    if (!g->step_started)
        latch_error(e->failure,
                    net_iallgather(g->config.node, g->cards, sizeof *g->cards, &g->request));
    return net_has_completed(&g->request, e->failure) ? DONE : BLOCKED;
}

static progress meet_neighbours(gpu *g, exchange *e)
{
    (void)e;
    return has_node_links(g) ? attempt(g, read_cards) : DONE;
}

static size_t merge_readiness(void *unused, const void *lower, const void *higher, void *out)
{
    (void)unused;
    const gpu_readiness *a = lower;
    const gpu_readiness *b = higher;
    gpu_readiness merged = *(b->failed_rank < a->failed_rank ? b : a);
    merged.nccl = a->nccl && b->nccl;
    merged.cuda_ipc = a->cuda_ipc && b->cuda_ipc;
    merged.cuda_aware_mpi = a->cuda_aware_mpi && b->cuda_aware_mpi;
    for (gpu_route each = 0; each < GPU_ROUTES; each++)
        merged.route_seconds[each] = fmax(a->route_seconds[each], b->route_seconds[each]);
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
    return attempt(g, take_resources);
}

static progress drop_unused_slots(gpu *g, exchange *e)
{
    (void)e;
    bool is_unused = g->step_started || (!g->ready.cuda_ipc && g->slots.own_bytes > 0);
    return is_unused ? attempt(g, drop_export) : DONE;
}

/* The other ranks would wait inside NCCL for one that fails here, so such a failure is final. */
static progress connect_nccl(gpu *g, exchange *e)
{
    if (!g->nccl)
        return DONE;
    if (!g->step_started)
        latch_error(e->failure,
                    net_ibroadcast(g->config.node, &g->id, sizeof g->id, 0, &g->request));
    if (!net_has_completed(&g->request, e->failure))
        return BLOCKED;
    hvd_status status = HVD_OK;
    progress made = run_on_thread(g, meet_by_nccl, &status);
    return latch_error(e->failure, status) ? BLOCKED : made;
}

static bool chooses_route(const gpu *g)
{
    return g->config.settings->cuda_aware == CHOICE_AUTO && g->ready.cuda_aware_mpi;
}

/* Beside NCCL there is no trial, and so a tie. */
static progress try_routes(gpu *g, exchange *e)
{
    if (!chooses_route(g) || g->nccl)
        return DONE;
    if (!g->step_started)
        g->trial = (route_trial){0};
    progress made =
        route_trial_progress(&g->trial, e->comm, g->config.pipeline, &g->workspace, e->failure);
    memcpy(g->ready.route_seconds, g->trial.seconds, sizeof g->trial.seconds);
    return made;
}

static progress choose_route(gpu *g, exchange *e)
{
    (void)e;
    const double *seconds = g->ready.route_seconds;
    if (chooses_route(g))
        g->ready.cuda_aware_mpi = seconds[ROUTE_CUDA_AWARE] < seconds[ROUTE_STAGED];
    if (!g->nccl && !g->ready.cuda_aware_mpi)
        release_turns(g);
    return DONE;
}

static progress give_up(gpu *g, hvd_status *status)
{
    hvd_status undone = HVD_OK;
    progress made = run_on_thread(g, release_resources, &undone);
    if (made != DONE)
        return made;
    if (undone != HVD_OK)
        release_resources(g);
    release_turns(g);
    g->step = 0;
    g->failed_on_all = false;
    *status = FAIL(g->ready.error.status, "rank %d: %s", g->ready.failed_rank, g->ready.error.text);
    return DONE;
}

progress gpu_open(gpu *g, exchange *e, bool for_blocking_call, hvd_status *status)
{
    // clang-format off
    static progress (*const steps[])(gpu *, exchange *) = {
        identify, swap_cards, meet_neighbours, agree,
        allocate, agree,
        drop_unused_slots, connect_nccl, try_routes, agree,
        choose_route};
    // clang-format on

    *status = HVD_OK;
    if (g->failed_on_all)
        return give_up(g, status);
    if (g->step == sizeof steps / sizeof *steps)
        return DONE;
    g->for_blocking_call = for_blocking_call;
    progress made = steps[g->step](g, e);
    g->step_started = made != DONE;
    g->step += made == DONE;
    return made == BLOCKED ? BLOCKED : MOVED;
}

/* ---- Closing ------------------------------------------------------------------------------- */

void gpu_abandon(gpu *g)
{
    bool is_connecting = g->thread.running && g->work == meet_by_nccl;
    if (is_connecting)
        nccl_comm_interrupt(g->nccl);
    if (!setup_thread_abandon(&g->thread) && !g->is_abandoned && g->nccl)
        nccl_comm_abort(g->nccl);
    g->is_abandoned = true;
    release_turns(g);
}

static void run_here(gpu *g, hvd_status (*work)(gpu *))
{
    g->work = work;
    work_on_gpu(g);
}

void gpu_disconnect(gpu *g)
{
    if (g->cards && gpu_is_bound(g))
        run_here(g, release_resources);
    release_turns(g);
}

static hvd_status let_go(gpu *g)
{
    drop_export(g);
    device_let_go();
    return HVD_OK;
}

void gpu_close(gpu *g)
{
    if (g->cards && gpu_is_bound(g))
        run_here(g, let_go);
    free(g->cards);
}
