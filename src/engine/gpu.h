/* A communicator's hold on this rank's GPU: a workspace there, and perhaps a NCCL communicator.
 * The first call on device buffers opens it, and the ranks then settle which routes all can take.
 */
#ifndef ENGINE_GPU_H
#define ENGINE_GPU_H

#include "src/base/setup_thread.h"
#include "src/config/settings.h"
#include "src/device/device.h"
#include "src/engine/nccl_link.h"
#include "src/net/exchange.h"
#include "src/shm/segment.h"

typedef struct gpu_config {
    const settings *settings;
    const pipeline *pipeline;
    buffer_sizes sizes;
    net_comm node;
    const segment *shared;
    hvd_status *failure;
} gpu_config;

/* What one rank can do so far, or after an exchange, what all can. */
typedef struct gpu_readiness {
    int failed_rank; /* the lowest, or INT_MAX */
    saved_error error;
    bool nccl, cuda_aware_mpi;
} gpu_readiness;

typedef struct gpu {
    gpu_config config;
    int ordinal; /* HOST_MEMORY until a call has used a GPU */
    device device;
    workspace workspace;
    nccl_comm *nccl; /* NULL if it is not in use */
    nccl_link link;
    gpu_readiness ready;

    /* While it is being opened. */
    size_t step;
    bool step_started, failed_on_all;
    net_request request;
    setup_thread thread;
    nccl_id id;
    uint64_t *identities; /* of the GPU of each rank of the node */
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
progress gpu_open(gpu *g, exchange *e, hvd_status *status);
/* Whether NCCL, if it is in use, has connected since then. */
bool gpu_is_connected(gpu *g);

/* After a final error: stops NCCL's kernels, which would wait for ever, and frees nothing. */
void gpu_abandon(gpu *g);
/* Safe on a zeroed one. */
void gpu_close(gpu *g);

#endif
