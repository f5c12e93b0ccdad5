/* An operation is one collective call on its way through a rank: prepared, announced, agreed, run
 * by the engine, finished. Only the thread that drives its communicator touches it, until it is
 * finished. */
#ifndef OPS_OPERATION_H
#define OPS_OPERATION_H

#include "src/base/error.h"
#include "src/base/table.h"
#include "src/engine/call.h"
#include "src/ops/range_check.h"
#include "src/ops/request.h"
#include "src/state/names.h"

#include <stdatomic.h>

typedef struct communicator communicator;
typedef struct operation operation;

/* What differs between the kinds of call. Any of these may be NULL. */
typedef struct collective {
    /* Before the ranks agree, with `named` taken: plans, and takes memory. It changes no state. */
    hvd_status (*prepare)(operation *op);
    void (*replan)(operation *op); /* once they agree, if its codec turns out to be ruled out */
    /* Once they agree: completes `call`, which the engine then runs unless it `eager`. */
    void (*start)(operation *op);
    void (*succeed)(operation *op); /* keeps the books */
    void (*release)(operation *op); /* frees `more`, however the call ended */
} collective;

/* One that only agrees. */
extern const collective collective_meeting;
extern const collective collective_allreduce, collective_adasum;

static inline const collective *collective_for(hvd_op op)
{
    return op == HVD_ADASUM ? &collective_adasum : &collective_allreduce;
}

struct operation {
    request request;
    const collective *collective;
    communicator *communicator;
    void *more; /* the collective's */
    bool blocking;
    bool stands_in;     /* for a call that other ranks make after this one has joined */
    bool has_no_handle; /* its submission failed, and it only tells the other ranks so */
    bool eager;         /* its data, if it has any, is reduced on the proposal */
    uint64_t order;     /* among the asynchronous calls that have no name */
    void *marker;       /* of the work on the caller's stream, until that has run */
    store zeros;        /* what a stand-in contributes */

    enum { OP_UNREADY, OP_WAITING, OP_RUNNING } phase;
    unsigned failed_imports; /* of its name, before this call had it */
    entry live;              /* its key is 0 if it is blocking */
    uint64_t arguments;      /* a hash of them */
    named *named;
    range_check range;
    call call;
    double submitted, agreed;
    operation *next; /* in the inbox, or among the unready */

    /* Under the runtime's submission lock. */
    entry claim, ticket;
    bool grouped; /* and not yet posted */
    int holders;  /* its ticket, and the threads that poll it; the last one frees it */

    atomic_bool finished;
    hvd_status status;
    char why[ERROR_TEXT]; /* of a refusal, and then of `status` */
};

/* On the caller's thread, right after the request was made. */
void operation_open(operation *op, communicator *c, const collective *kind, const request *r);
/* Makes it the record of a submission that has failed with this thread's error. */
void operation_record_failure(operation *op, hvd_status status);
/* A copy on the heap that owns its name and shape, or NULL. Free it once it is finished. */
operation *operation_copy(const operation *op);
/* What matches it with other ranks' asynchronous calls. Never 0. */
uint64_t operation_key(const char *name, uint64_t order);

/* The rest are for the driving thread. A failure to prepare becomes a refusal. */
void operation_prepare(operation *op);
/* Covers the state of its name too, so once started it is that of a next call like this one. */
uint64_t operation_signature(operation *op);
/* Once the ranks have agreed on it. */
void operation_start(operation *op);
/* Gives back what it holds. Finishing does this too. */
void operation_release(operation *op);
/* Takes this thread's error text. The operation may then be gone. */
void operation_finish(operation *op, hvd_status status);

#endif
