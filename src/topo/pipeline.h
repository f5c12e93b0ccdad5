/* How a communicator's ranks share out the work.
 *
 * The data is cut into slices, and on each node one rank drives each slice across the network
 * while the others help: they hand over their share, and fetch the result. A channel carries one
 * fragment of one slice at a time. A row is a channel for every slice, and `depth` rows run at
 * once.
 */
#ifndef TOPO_PIPELINE_H
#define TOPO_PIPELINE_H

#include "src/topo/layout.h"

#include <stdbool.h>

enum {
    MAX_CHANNELS = 32, /* what bounds scratch, whatever the rank count */
    MAX_FUSED = 32     /* small passes that share a row, and with it messages and launches */
};

typedef struct pipeline {
    const layout *layout;
    int slices, depth;
} pipeline;

static inline pipeline pipeline_for(const layout *l, int depth)
{
    int slices = l->fullest < MAX_CHANNELS ? l->fullest : MAX_CHANNELS;
    return (pipeline){l, slices, depth < MAX_CHANNELS / slices ? depth : MAX_CHANNELS / slices};
}

static inline int pipeline_channels(const pipeline *c)
{
    return c->slices * c->depth;
}

/* The local rank that drives a channel on this node. */
static inline int pipeline_leader(const pipeline *c, int channel)
{
    return channel % c->slices % c->layout->local_size;
}

/* The slice whose channels this rank uses in a pass that goes straight from rank to rank. */
static inline int pipeline_own_slice(const pipeline *c)
{
    return c->layout->local_rank % c->slices;
}

static inline bool pipeline_leads(const pipeline *c, int channel)
{
    return pipeline_leader(c, channel) == c->layout->local_rank;
}

#endif
