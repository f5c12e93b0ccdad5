/* A census is what one fragment costs under a schedule, counted by walking its steps. It depends on
 * the schedule and the number of members alone, so it is taken once, and a prediction made from it
 * takes constant time. */
#ifndef COLLECTIVES_CENSUS_H
#define COLLECTIVES_CENSUS_H

#include "collectives/schedule.h"

/* The things that take time. All but a hop are for one message's worth of data. */
typedef enum toll {
    TOLL_HOP,  /* a message's latency */
    TOLL_WIRE, /* its turn on a member's link */
    TOLL_POST, /* the processor's work to send it, or to receive it */
    TOLL_ENCODE,
    TOLL_DECODE,
    TOLL_ADD,
    TOLLS
} toll;

/* How many of each, or the seconds of each. */
typedef struct tolls {
    double of[TOLLS];
} tolls;

enum { CENSUS_CHAINS = 3, CENSUSES = 4 };

typedef struct census {
    const schedule *schedule;
    int size, parts;
    int servers;      /* beside the members */
    tolls most, mean; /* over the members */
    /* The longest chains of things that wait for one another: where latency rules, where the wire
     * does, and where the processor does. */
    tolls chains[CENSUS_CHAINS];
    /* The energy of all that is encoded over that of the result, if the members' data are
     * independent and equally strong. */
    double encoded_energy;
} census;

/* If the members that it samples all do what member 0 does, turned by their number, it walks that
 * one; otherwise all. Returns false if memory is short, or if the schedule does not finish. */
bool census_take(const schedule *s, int size, census *out);

/* Of every allreduce schedule, the direct one first. */
bool census_take_all(int size, census out[CENSUSES]);

/* The direct schedule's, once summation servers own their share of it. */
census census_served(const census *direct, int servers);

double tolls_seconds(const tolls *counts, const tolls *prices);

#endif
