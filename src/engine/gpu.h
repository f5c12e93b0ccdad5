/* A communicator's hold on this rank's GPU: a workspace there, and the links to the node's others.
 * The first call on device buffers opens it, and the ranks then settle which routes all will take.
 */
#ifndef ENGINE_GPU_H
#define ENGINE_GPU_H

#include "src/base/setup_thread.h"
#include "src/config/settings.h"
#include "src/device/device.h"
#include "src/engine/gpu_slots.h"
#include "src/engine/nccl_link.h"
#include "src/engine/route_trial.h"
#include "src/net/exchange.h"

typedef struct gpu_config {
    const settings *settings;
    const pipeline *pipeline;
    buffer_sizes sizes;
    net_comm node;
    const shm_link *on_host; /* zeroed if every rank acts as a node */
    hvd_status *failure;
} gpu_config;

/* What one rank can do so far, or after an exchange, what all can. */
typedef struct gpu_readiness {
    int failed_rank; /* the lowest, or INT_MAX */
    saved_error error;
    bool nccl, cuda_ipc, cuda_aware_mpi;
    double route_seconds[GPU_ROUTES]; /* of the slowest rank, if there has been a trial */
} gpu_readiness;

/* What a rank tells the others of its node. */
typedef struct gpu_card {
    uint64_t identity; /* of its GPU */
    device_export slots;
} gpu_card;

typedef struct gpu {
    gpu_config config;
    int ordinal; /* HOST_MEMORY until a call has used a GPU */
    device device;
    workspace workspace;
    gpu_slots slots;
    shm_link shared; /* through those, or else through the host's */
    nccl_comm *nccl; /* NULL if it is not in use */
    nccl_link link;
    gpu_readiness ready;
    bool has_turns; /* as turns_claim gives them */
    bool is_abandoned;

    /* While it is being opened. */
    size_t step;
    bool step_started, failed_on_all;
    bool for_blocking_call;
    net_request request;
    setup_thread thread;
    hvd_status (*work)(struct gpu *g); /* that the thread runs */
    nccl_id id;
    gpu_card *cards; /* of each rank of the node */
    route_trial trial;
} gpu;

/* `g` must be zeroed. This touches no GPU. */
hvd_status gpu_prepare(gpu *g, const gpu_config *config);
/* Refuses any other GPU than the first that it is given. */
hvd_status gpu_bind(gpu *g, int ordinal);

static inline bool gpu_is_bound(const gpu *g)
{
    return g->ordinal != HOST_MEMORY;
}

/* Collective, and never blocks. Call it until it is DONE, and leave the exchange to it meanwhile.
 * *status is then the same on all ranks, and after an error they may try again. On a GPU that is
 * open it is DONE at once. */
progress gpu_open(gpu *g, exchange *e, bool for_blocking_call, hvd_status *status);

/* After a final error: stops NCCL's kernels, which would wait for ever, and frees nothing. */
void gpu_abandon(gpu *g);
/* Closing has two halves, and all ranks of the node must do the first before any does the second.
 * Both are safe on a zeroed one, and may wait for the whole GPU. */
void gpu_disconnect(gpu *g);
void gpu_close(gpu *g);

#endif
