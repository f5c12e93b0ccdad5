/* The cost model: the time, bytes, memory and error of one allreduce, and the best way to run it.
 *
 * It is pure, and a prediction takes constant time. Ranks must come to the same choice, so that
 * rests on correctly rounded operations alone. Times are in seconds, and rates in bytes a second. A
 * rate of 0 sets no limit. docs/planning.md has its limits. */
#ifndef COLLECTIVES_COST_H
#define COLLECTIVES_COST_H

#include "collectives/workload.h"

#include <stddef.h>

/* How the members of one level reach one another. The network's members are nodes; the others' are
 * ranks. */
typedef struct cost_level {
    double latency;   /* one way, with the overhead at both ends */
    double bandwidth; /* from one member to another, while as much comes back */
    double shared;    /* all that the members of one group send at once */
    double overhead;  /* processor time to send a message, and to receive one */
    double processor; /* the rate at which a processor that does nothing else sends and receives */
    double eager;     /* bytes; a larger message waits for a handshake. 0 if none does */
} cost_level;

typedef struct cost_cluster {
    int nodes;
    int ranks, domains; /* in a node */
    double cores;       /* for a node's ranks; a fraction where nodes share a machine */
    double add;         /* the rate at which a rank adds one buffer to another */
    cost_level numa, node, network;
} cost_cluster;

typedef struct cost_codec {
    double bytes;          /* a value, on the wire */
    double encode, decode; /* in bytes of float32 */
    double error;          /* of one encoding, relative to the energy encoded */
    double state;          /* bytes a value that are kept between calls */
    size_t group;          /* values; a message holds whole groups */
} cost_codec;

/* What the engine allows. */
typedef struct cost_engine {
    int channels;             /* the most slices, times the depth */
    size_t piece_bytes;       /* the most of a buffer that one message stands for */
    size_t seat_bytes;        /* a rank's shared memory for each channel */
    size_t all_message_bytes; /* the most in all of a rank's message buffers; 0 is any */
    size_t eager_bytes;       /* the most that can be reduced during negotiation */
    /* The values to try. Each list starts with the default, and ends with 0. */
    size_t fragments[4];
    int depths[6];
} cost_engine;

typedef struct cost_call {
    const cost_cluster *cluster;
    const cost_engine *engine;
    size_t count, value_bytes;
    size_t sum_bytes; /* of a value in an exact partial sum; 0 is the same */
} cost_call;

typedef struct cost_choice {
    const cost_codec *codec;  /* NULL is exact */
    const workload *workload; /* for the cluster's nodes; NULL for an eager call */
    size_t fragment;          /* the size that messages aim at */
    int depth;
} cost_choice;

typedef enum cost_bound {
    BOUND_LATENCY,
    BOUND_LINK,
    BOUND_FABRIC,
    BOUND_NODE,
    BOUND_CPU
} cost_bound;

typedef struct cost {
    cost_choice choice;
    double seconds;
    double wire_bytes;     /* that the busiest node sends */
    double scratch, state; /* bytes on one rank: for any call, and kept for this one's name */
    double error;          /* |result - exact|^2 / |exact|^2 */
    double load;           /* how long the processor is busy, over how long the link is */
    cost_bound bound;      /* what most of the time goes to */
} cost;

cost cost_predict(const cost_call *call, cost_choice choice);

/* The best fragment size and depth for one codec and schedule. */
cost cost_tune(const cost_call *call, const cost_codec *codec, const workload *schedule_taken);

enum { USUAL_EAGER_BYTES = 32 << 10 };

/* The size up to which a call is best made eager, within what the engine allows. */
size_t cost_eager_bytes(const cost_cluster *cluster, const cost_engine *engine,
                        const workload *schedules, int count);

/* An eager call if it can be one, and otherwise the fastest schedule, or the first of equals. */
cost cost_best_exact(const cost_call *call, const workload *schedules, int count);

/* Its choice has no codec unless that saves 5% of `exact_seconds`, and a latency more. Between
 * schedules, four times the error counts as much as the time of one more bit a value, which is what
 * would undo it. */
cost cost_best_coded(const cost_call *call, const cost_codec *codec, const workload *schedules,
                     int count, double exact_seconds);

/* Of `first` and other ways to send as many bytes, the one with the least error whose work the link
 * hides. Nothing hides a call's first and last fragments, so a short one may take a quarter longer,
 * but must still beat `exact_seconds`. */
cost cost_refine(const cost_call *call, const cost *first, const cost_choice *others, int count,
                 double exact_seconds);

/* The best way to run a call that permits `codec`, which may be NULL. */
cost cost_choose(const cost_call *call, const cost_codec *codec, const workload *schedules,
                 int count);

#endif
