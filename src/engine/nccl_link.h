/* The node link through NCCL.
 *
 * A row's pieces go as one NCCL group, with a reduce or a broadcast rooted at each slice's leader.
 * That is a reduce-scatter or an allgather which, unlike NCCL's own, takes uneven and scattered
 * pieces. */
#ifndef ENGINE_NCCL_LINK_H
#define ENGINE_NCCL_LINK_H

#include "src/device/nccl_comm.h"
#include "src/engine/link.h"
#include "src/net/net.h"

typedef struct nccl_link {
    node_link link;
    nccl_comm *nccl;
    pipeline pipeline;
    net_comm node;
    hvd_status *failure;

    net_request barrier;    /* ahead of the next group */
    uint64_t next_sequence; /* the number of that group */
    /* Each channel's part in its row's next group. */
    enum { TASK_NONE, TASK_WIDENED, TASK_READY, TASK_LAUNCHED, TASK_FINISHED } states[MAX_CHANNELS];
    nccl_task tasks[MAX_CHANNELS];
} nccl_link;

/* The communicator has an event for each row, and stays the caller's. */
void nccl_link_open(nccl_link *n, nccl_comm *nccl, pipeline p, net_comm node, hvd_status *failure);

#endif
