/* A space is where a call's buffers are, host memory or a GPU, and the means to work there.
 *
 * Each channel has a queue, and codecs' local work one more. Work on one queue runs in order, and
 * may run after the call that queued it has returned. A failure is noted in the communicator, and
 * the queue is never idle again. */
#ifndef ENGINE_SPACE_H
#define ENGINE_SPACE_H

#include "compress/codec.h"
#include "compress/peak.h"
#include "src/topo/pipeline.h"

enum {
    LOCAL_QUEUE = MAX_CHANNELS,
    QUEUES,
    PEAK_ROOM = 2 * PEAK_TEAMS, /* for an input and a momentum */
    PIECE_GROUPS = 1024         /* the most: a codec keeps an exponent for each, after a held sum */
};

/* The first five lie one after another. */
typedef struct scratch {
    char *gathered;          /* a piece, summed over the node */
    char *sum;               /* a piece, part of the way through a schedule */
    char *arrived, *leaving; /* a message, before or after a packer */
    char *messages;          /* a mailbox's buffers */
    char *staging;           /* on a GPU, their twins in pinned host memory */
} scratch;

typedef struct space space;

struct space {
    void (*run)(space *s, int queue, any_kernel *const builds[LANE_SETS], const void *job);
    void (*copy)(space *s, int queue, void *to, const void *from, size_t bytes);
    bool (*idle)(space *s, int queue);
    /* As `run`, for a job of `size` bytes that is chained to none, and is worth handing to another
     * thread. NULL if there is none. */
    void (*offer)(space *s, int queue, any_kernel *const builds[LANE_SETS], const void *job,
                  size_t size);
    struct threads *threads;

    bool is_host;
    lane_set lanes;
    size_t piece_bytes;   /* room for a piece's values, as wide elements */
    size_t message_bytes; /* the size that messages aim at, unless a pass has its own */
    size_t message_room;  /* for the largest of those, and at least an encoded group */
    char *node_memory;    /* the node's shared memory, as this space addresses it */
    double *peaks,
        *staged_peaks; /* on a GPU: what the peak kernel finds, and its copy on the host */
    scratch channels[MAX_CHANNELS];
};

/* Queues a job for a kernel, given as its table of builds. */
#define SPACE_RUN(s, queue, builds, job) (s)->run(s, queue, (any_kernel *const *)(builds), job)

typedef struct scratch_size {
    size_t memory, staging;
} scratch_size;

typedef struct space_sizes {
    size_t piece_bytes, message_bytes;
    size_t largest_message; /* that a call may choose instead */
} space_sizes;

void space_set_sizes(space *s, space_sizes sizes);

/* Deals `memory` and `staging` out to the channels, and returns how much of each that takes. Call
 * it with NULLs first. Helpers need scratch only if `helpers_widen`. */
scratch_size space_lay_out(space *s, const pipeline *c, bool helpers_widen, char *memory,
                           char *staging);

/* Host memory, where work is done by the time it is queued. */
space host_space(lane_set lanes);

#endif
