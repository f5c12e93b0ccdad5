/* Codecs of several rounds: those that must see all their data, or hear from all nodes, first.
 *
 * The engine first adds each node's data to the residual, on the ranks that drive its slices. Then
 * it asks the codec for one round after another, until there is none. Ahead of a round the codec
 * may launch local work. Launches run in order, after all earlier rounds and before this one, and
 * perhaps only after `round` has returned: the host learns what they make only by a report. */
#ifndef COMPRESS_ROUNDS_H
#define COMPRESS_ROUNDS_H

#include "compress/kernel.h"
#include "compress/slices.h"

typedef struct codec_call codec_call;

/* What a codec's kernels have found. It must be the same on every rank. */
typedef struct codec_report {
    int outcome; /* the codec's own */
    double nmse; /* of the result, for hvd_stats */
} codec_report;

/* All but the pointers and the cut's local fields are the same on every rank. The
 * buffers are in the call's memory, host or device. */
struct codec_call {
    hvd_parameters parameters;
    slicing cut; /* of all the call's elements, the last partial block too */
    size_t rows; /* the first dimension of the call's shape; 0 if it has fewer than two */
    int nodes;
    uint64_t use;  /* how many calls this name has made before; unnamed calls count together */
    uint32_t seed; /* follows from the name alone */

    hvd_type type; /* of the output */
    hvd_type wide; /* of the residual: float32, or float64 for float64 */
    void *output;
    double scale; /* from the sum to the output */

    /* The node's data with its residual, at slice_held_at. Without feedback it is scratch; with it,
     * the codec leaves there, finite, all that it has not sent. */
    void *residual;
    void *work; /* undefined at the start of a call; aligned to 256 bytes, as `kept` is */
    void *kept; /* lasts from call to call, and is saved. Zeros at first */

    codec_report report; /* the latest */

    void (*launch)(const codec_call *call, any_kernel *const builds[LANE_SETS], const void *job);
};

/* LAUNCH(call, table, &job), for a table that KERNELS has filled. */
#define LAUNCH(call, builds, job) (call)->launch(call, (any_kernel *const *)(builds), job)

typedef enum round_kind {
    ROUND_EXACT,   /* reduces `data` in place over all ranks, drivers or not */
    ROUND_CODED,   /* sums the drivers' `data` through the codec's kernel, into all `output`s */
    ROUND_UNCODED, /* the same, but exactly */
    ROUND_REPORT   /* sends nothing, and fetches the codec_report at `data` */
} round_kind;

typedef struct codec_round {
    round_kind kind;
    void *data; /* coded: a residual, laid out for a cut of `count` elements */
    size_t count;
    hvd_type type; /* of exact data, or of the output */
    hvd_op op;     /* exact only; may be OP_AND */

    /* Coded and uncoded only. */
    void *output;
    double scale;
    const void *shared; /* for the jobs */
} codec_round;

/* The coded round that most codecs end with: over the call's whole blocks, into its output. */
static inline codec_round round_of_data(const codec_call *call, const void *shared)
{
    codec_round round = {ROUND_CODED, call->residual, call->cut.count / BLOCK * BLOCK,
                         call->type,  HVD_SUM,        call->output,
                         call->scale, shared};
    return round;
}

typedef struct codec_memory {
    size_t work, kept; /* bytes */
} codec_memory;

typedef struct codec_rounds {
    /* These two get a call without buffers. `declines` may be NULL; it says why the call should go
     * exact, or returns NULL. */
    codec_memory (*memory)(const codec_call *call);
    const char *(*declines)(const codec_call *call);
    /* Launches the work ahead of round `index`, and describes it. If there is no such round, it
     * launches the closing work and returns false. */
    bool (*round)(const codec_call *call, int index, codec_round *out);
    /* Launches each of its local kernels with an empty job, which makes a GPU load them. */
    void (*preload)(const codec_call *call);
    bool keeps;       /* it uses `kept`, and so needs a name */
    bool covers_tail; /* otherwise the engine sums the last partial block, exactly */
} codec_rounds;

#endif
