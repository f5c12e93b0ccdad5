/* The means by which a communicator's bytes can travel, and the choice among them for a call. */
#ifndef ENGINE_TRANSPORTS_H
#define ENGINE_TRANSPORTS_H

#include "src/engine/call.h"
#include "src/engine/gpu.h"
#include "src/engine/servers.h"
#include "src/engine/shm_link.h"

typedef struct transports {
    pipeline pipeline;
    layout flat;   /* a node for each rank, where the real nodes cannot or may not be used */
    net_comm node; /* this node's ranks */
    shm_link shm;
    node_link *host_link; /* that, or NULL if every rank acts as a node */
    workspace host;
    gpu gpu;
    servers servers; /* only the default communicator can have any */
} transports;

/* The first half of opening a zeroed `t`. It maps shared memory, and settles the pipeline, which
 * may be less deep than `depth`. Collective and blocking; it fails on all ranks or none. */
hvd_status transports_connect(transports *t, net_comm comm, const layout *nodes, const settings *s,
                              int depth);
/* The second half, which is not collective. `sizes` are those for the host and for a GPU. */
hvd_status transports_allocate(transports *t, const settings *s, const buffer_sizes sizes[2],
                               int threads, hvd_status *failure);
/* After a final error: stops all work on the callers' buffers, and frees nothing. */
void transports_abandon(transports *t);
/* Both are safe at any stage of opening, and leave the servers to their own functions. If a GPU has
 * been used, all ranks must do the first before any does the second. */
void transports_disconnect(transports *t);
void transports_close(transports *t);

/* This rank's share of the host memory that they take. */
size_t transports_host_bytes(const transports *t);

static inline workspace *transports_workspace(transports *t, bool on_gpu)
{
    return on_gpu ? &t->gpu.workspace : &t->host;
}

/* The node link that any call can take, or NULL. A GPU must be open before it is used. */
static inline node_link *transports_shared_link(transports *t, bool on_gpu)
{
    return on_gpu && t->host_link ? &t->gpu.shared.link : t->host_link;
}

/* Completes the plan of an allreduce with the route that its bytes take. A GPU must be open. */
void transports_route(transports *t, call *c, bool on_gpu, bool blocking);
/* Whether GPU buffers go through pinned host memory in a call that does not use NCCL. */
bool transports_must_stage(const transports *t, const codec *chosen, bool blocking);

#endif
