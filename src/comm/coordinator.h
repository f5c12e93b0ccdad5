/* The coordinator finds the calls that all ranks have made, and hands them to the engine.
 *
 * It works in cycles, each one exchange of proposals among all ranks, so that none is a bottleneck.
 * A rank opens a cycle when it has news, and takes part in one when another knocks. A program that
 * only makes blocking calls has one cycle for each. */
#ifndef COMM_COORDINATOR_H
#define COMM_COORDINATOR_H

#include "src/engine/queue.h"
#include "src/negotiate/proposal.h"
#include "src/net/exchange.h"
#include "src/net/wait.h"
#include "src/ops/operation.h"

/* Going through the final proposal, one call at a time. */
typedef struct admission {
    size_t cursor;
    listed item;
    operation *op; /* NULL on a rank that has joined, until it has a stand-in */
    progress (*next)(communicator *c);
    call_list batch;
    uint64_t sent_bytes; /* for the proposal */
} admission;

typedef struct coordinator {
    exchange exchange;
    enum { RESTING, VOTING, ADMITTING } phase;
    bool news;     /* since this rank's latest proposal */
    bool closed;   /* the ranks have agreed to shut down */
    uint64_t from; /* the first key for the next proposal's list */

    operation *blocking;
    table live;         /* all other operations */
    operation *unready; /* those of them that wait for the caller's stream */
    size_t unmatched;   /* those that are unready or waiting */

    table failed_submissions; /* by their `claim`, with the call's key; under the submission lock */

    bool joined;
    int last_joined;
    uint64_t joins;

    admission admission;
    stall stall;
    double last_moved, next_look;
    double warned_undriven; /* the start of the latest such wait */
    cache cache;
    _Alignas(16) unsigned char verdict[PROPOSAL_BYTES]; /* the final proposal */
} coordinator;

/* All of these are for the thread that drives the communicator. */

void coordinator_take(communicator *c, operation *op);
/* Advances the cycle and the engine, and finishes operations. Returns whether anything moved. */
bool coordinator_progress(communicator *c);
/* Finishes an operation that it has taken. */
void coordinator_finish(communicator *c, operation *op, hvd_status status);

/* Once the communicator's `failure` is set: tells the other ranks, and fails every operation with
 * this thread's error text. */
void coordinator_fail(communicator *c);
/* The same without calling MPI, and so without telling anyone. */
void coordinator_fail_alone(communicator *c);

static inline operation *coordinator_find(const coordinator *co, uint64_t key)
{
    entry *e = table_find(&co->live, key);
    return e ? HOLDER_OF(e, operation, live) : NULL;
}

/* cycle.c: returns whether anything moved. A rank that is `overdue` answers any knock. */
bool cycle_progress(communicator *c, bool overdue);

/* admission.c: DONE once every call of the verdict has been turned down or added to the batch. */
progress admission_progress(communicator *c);

/* stall.c: warns of what has waited too long, and in the end fails the communicator. */
void stall_mind(communicator *c, double now);
/* The same for a call that only the main thread may advance, and does not. It calls no MPI. */
void stall_mind_undriven(const operation *op, double now);

#endif
