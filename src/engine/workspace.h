/* A workspace is the channels' scratch memory on one device, the host or a GPU, with the executor
 * that works there. It is allocated once, so no call allocates any. */
#ifndef ENGINE_WORKSPACE_H
#define ENGINE_WORKSPACE_H

#include "compress/peak.h"
#include "src/device/executor.h"
#include "src/topo/pipeline.h"

_Static_assert((int)MAX_CHANNELS <= (int)LOCAL_QUEUE, "each channel needs a queue");

enum {
    PEAK_ROOM = 2 * PEAK_TEAMS, /* for an input and a momentum */
    PIECE_GROUPS = 1024         /* the most: a codec keeps an exponent for each, after a held sum */
};

/* One channel's buffers. The first five lie one after another. */
typedef struct scratch {
    char *node_sum;          /* a piece, summed over the node */
    char *held_sum;          /* a piece, part of the way through a schedule */
    char *arrived, *leaving; /* a message, before or after a packer */
    char *messages;          /* a mailbox's buffers */
    char *staging;           /* on a GPU, their twins in pinned host memory */
} scratch;

typedef struct workspace {
    executor executor;
    buffer_sizes sizes;
    size_t message_room; /* for the largest message, and at least an encoded group */
    /* On a GPU: what the peak kernel finds, and its copy on the host. */
    double *peaks, *staged_peaks;
    scratch channels[MAX_CHANNELS];

    char *memory, *staging; /* the two blocks that all of those lie in */
    size_t memory_bytes, staging_bytes;
} workspace;

/* Points the channels' buffers into `memory` and `staging`, and sets the sizes of those two. Call
 * it with NULLs first to learn the sizes. Only a channel's leader needs scratch, unless
 * `all_widen`. */
void workspace_lay_out(workspace *w, const pipeline *p, bool all_widen);

/* `threads` includes the calling thread. Close it even if this fails. */
hvd_status workspace_open_on_host(workspace *w, const pipeline *p, buffer_sizes sizes,
                                  lane_set lanes, int threads);
void workspace_close_on_host(workspace *w);

#endif
