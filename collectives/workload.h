/* A workload is what one fragment costs under a schedule, counted by walking its steps. It depends
 * on the schedule and the number of members alone, so it is counted once, and a prediction made
 * from it takes constant time. */
#ifndef COLLECTIVES_WORKLOAD_H
#define COLLECTIVES_WORKLOAD_H

#include "collectives/schedule.h"

/* The things that take time. All but a hop are for one message's worth of data. */
typedef enum cost_kind {
    COST_HOP,  /* a message's latency */
    COST_WIRE, /* its turn on a member's link */
    COST_POST, /* the processor's work to send it, or to receive it */
    COST_ENCODE,
    COST_DECODE,
    COST_ADD,
    COST_KINDS
} cost_kind;

/* How many of each, or the seconds of each. */
typedef struct cost_vector {
    double of[COST_KINDS];
} cost_vector;

enum { WORKLOAD_CHAINS = 3, WORKLOADS = 4 };

typedef struct workload {
    const schedule *schedule;
    int size, parts;
    int servers;            /* beside the members */
    cost_vector most, mean; /* over the members */
    /* The longest chains of things that wait for one another: one for where latency is the limit,
     * one for the wire, and one for the processor. */
    cost_vector chains[WORKLOAD_CHAINS];
    /* The energy of all that is encoded over that of the result, if the members' data are
     * independent and equally strong. */
    double encoded_energy;
} workload;

/* If a sample of the members shows that the schedule is symmetric under rotation, this walks only
 * member 0's steps. Among very many it walks one period of the schedule's regular size, which may
 * leave out a few in a hundred. Returns false if memory is short, or if the schedule does not
 * finish. */
bool workload_count(const schedule *s, int size, workload *out);

/* Of every allreduce schedule, the direct one first. */
bool workload_count_all(int size, workload out[WORKLOADS]);

/* The direct schedule's, once summation servers own their share of it. */
workload workload_served(const workload *direct, int servers);

double cost_vector_seconds(const cost_vector *counts, const cost_vector *prices);

#endif
