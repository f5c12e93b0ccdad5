/* How a communicator's ranks share out the work of a call.
 *
 * The data is cut into slices, one for each rank of the fullest node. On each node one rank leads
 * each slice: the others hand it their part of the slice, it exchanges the sum with the other
 * nodes' leaders, and they fetch the result from it. A channel carries one fragment of one slice at
 * a time. A row is one channel for every slice, and `depth` rows run at once. */
#ifndef TOPO_PIPELINE_H
#define TOPO_PIPELINE_H

#include "src/topo/layout.h"

#include <stdbool.h>

enum { MAX_CHANNELS = 32 }; /* this bounds scratch memory, whatever the number of ranks */

typedef struct pipeline {
    const layout *layout;
    int slices, depth;
} pipeline;

/* The sizes of a channel's buffers. */
typedef struct buffer_sizes {
    size_t piece_bytes;     /* room for a piece's values, as wide elements */
    size_t message_bytes;   /* what messages aim at, unless a call has a size of its own */
    size_t largest_message; /* that a call may choose */
} buffer_sizes;

static inline pipeline pipeline_for(const layout *l, int depth)
{
    int slices = l->fullest < MAX_CHANNELS ? l->fullest : MAX_CHANNELS;
    return (pipeline){l, slices, depth < MAX_CHANNELS / slices ? depth : MAX_CHANNELS / slices};
}

static inline int pipeline_channels(const pipeline *p)
{
    return p->slices * p->depth;
}

/* The local rank that leads a channel on this node. */
static inline int pipeline_leader(const pipeline *p, int channel)
{
    return channel % p->slices % p->layout->local_size;
}

static inline bool pipeline_leads(const pipeline *p, int channel)
{
    return pipeline_leader(p, channel) == p->layout->local_rank;
}

/* The slice whose channels this rank uses in a pass that goes straight from rank to rank. */
static inline int pipeline_own_slice(const pipeline *p)
{
    return p->layout->local_rank % p->slices;
}

#endif
