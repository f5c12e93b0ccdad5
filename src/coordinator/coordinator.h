/* The coordinator finds the calls that all ranks have made, and hands them to the engine.
 *
 * It works in cycles, each one exchange of ballots among all ranks, so that none is a bottleneck.
 * A rank opens a cycle when it has news, and takes part in one when another knocks. A program that
 * only makes blocking calls has one cycle for each. */
#ifndef COORDINATOR_COORDINATOR_H
#define COORDINATOR_COORDINATOR_H

#include "src/coordinator/ballot.h"
#include "src/coordinator/operation.h"
#include "src/engine/queue.h"
#include "src/transport/exchange.h"
#include "src/transport/wait.h"

/* Going through the final ballot, one call at a time. */
typedef struct admission {
    size_t cursor;
    listed item;
    operation *op; /* NULL on a rank that has joined, until it has a stand-in */
    progress (*next)(context *c);
    call_list batch;
    uint64_t sent_bytes; /* for the ballot */
} admission;

typedef struct coordinator {
    exchange exchange;
    enum { RESTING, VOTING, ADMITTING } phase;
    bool news;     /* since this rank's latest ballot */
    bool closed;   /* the ranks have agreed to shut down */
    uint64_t from; /* the first key for the next ballot's list */

    operation *blocking;
    roster live;        /* all other operations */
    operation *unready; /* those of them that wait for the caller's stream */
    size_t unmatched;   /* those that are unready or waiting */

    roster failed_submissions; /* by their `claim`, with the call's key; under the desk lock */

    bool joined;
    int last_joined;
    uint64_t joins;

    admission admission;
    stall stall;
    double last_moved, next_look;
    double warned_undriven; /* the start of the latest such wait */
    cache cache;
    _Alignas(16) unsigned char verdict[BALLOT_BYTES]; /* the final ballot */
} coordinator;

/* All of these are for the thread that drives the context. */

void coordinator_take(context *c, operation *op);
/* Advances the cycle and the engine, and finishes operations. Returns whether anything moved. */
bool coordinator_progress(context *c);
/* Finishes an operation that it has taken. */
void coordinator_finish(context *c, operation *op, hvd_status status);

/* Once the context's `failure` is set: tells the other ranks, and fails every operation with this
 * thread's error text. */
void coordinator_fail(context *c);
/* The same without calling MPI, and so without telling anyone. */
void coordinator_fail_alone(context *c);

static inline operation *coordinator_find(const coordinator *co, uint64_t key)
{
    entry *e = roster_find(&co->live, key);
    return e ? HOLDER_OF(e, operation, live) : NULL;
}

/* cycle.c: returns whether anything moved. A rank that is `overdue` answers any knock. */
bool cycle_progress(context *c, bool overdue);

/* admission.c: DONE once every call of the verdict has been turned down or added to the batch. */
progress admission_progress(context *c);

/* stall.c: warns of what has waited too long, and in the end fails the context. */
void stall_mind(context *c, double now);
/* The same for a call that only the main thread may advance, and does not. It calls no MPI. */
void stall_mind_undriven(const operation *op, double now);

#endif
