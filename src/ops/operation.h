/* An operation is one collective call on one rank: its request, the state that it holds, and the
 * call that the engine runs for it.
 *
 * It is prepared before the ranks negotiate, which changes no state, so that a call on which they
 * disagree leaves no trace. It is started once they agree, and then finished. */
#ifndef OPS_OPERATION_H
#define OPS_OPERATION_H

#include "src/ops/range_check.h"
#include "src/ops/request.h"
#include "src/ops/services.h"

typedef struct operation operation;

/* What differs between the kinds of call. Any of these may be NULL. */
typedef struct collective {
    /* Plans the call and takes its memory. `named` has been found by now. */
    hvd_status (*prepare)(operation *op);
    /* Plans it again, if the range check has ruled out its codec. */
    void (*replan)(operation *op);
    /* Completes `call`, which the engine then runs unless the operation is eager. */
    void (*start)(operation *op);
    /* Adds a call that has succeeded to the statistics. */
    void (*record)(operation *op);
    /* Frees `extra`, however the call has ended. */
    void (*release)(operation *op);
} collective;

/* Each has a file of its own. The last is both the allgather and the alltoall. */
extern const collective collective_allreduce, collective_adasum, collective_broadcast,
    collective_reducescatter, collective_uneven;

struct operation {
    request request;
    const collective *collective;
    const services *services;
    bool blocking;
    uint64_t order; /* among the asynchronous calls that have no name */

    named *named;            /* its name's state */
    unsigned failed_imports; /* of that state, before this call had it */
    uint64_t arguments;      /* a hash of them */
    bool eager;              /* its data, if it has any, is reduced during negotiation */
    size_t eager_bytes;      /* the size of that negotiation's message */
    range_check range;
    call call;
    char why[ERROR_TEXT]; /* the text of a refusal, or of the call's `status` */
};

/* `op` must be zeroed up to the first byte of `why`. If it `negotiates_only`, it just checks that
 * all ranks have made the same request. The request's `extra` becomes the operation's. */
void operation_open(operation *op, const services *s, const request *r, bool negotiates_only);
/* Makes this rank refuse the call, with this thread's error. Then it fails on all ranks. */
void operation_refuse(operation *op, hvd_status status);

/* Whether it moves data, as a barrier does not. */
static inline bool operation_moves_data(const operation *op)
{
    return op->collective->start != NULL;
}

static inline bool operation_uses_gpu(const operation *op)
{
    return op->request.device != HOST_MEMORY && operation_moves_data(op);
}

/* A failure to prepare becomes a refusal. */
void operation_prepare(operation *op);
/* For one that has not started, once the tuner has changed. */
void operation_prepare_again(operation *op);
/* Makes one that has been prepared and released as good as prepared again, on these buffers. False
 * unless they are sound and on the host, and its name is still known and without state. */
bool operation_reuse(operation *op, const void *input, void *output);
/* For one that this rank has not refused. It covers the state of the name too, so once the call has
 * started, it is the signature of the next call like it. */
uint64_t operation_signature(operation *op);
void operation_start(operation *op);
/* Writes the output of an eager operation, from the wide values that negotiation has reduced in a
 * message of `bytes`. Unless they are a single rank's, it `was_merged`. */
void operation_deliver(operation *op, const void *reduced, bool was_merged, size_t bytes);
/* For one that has succeeded. */
void operation_record(operation *op);
/* Gives back what it holds. */
void operation_release(operation *op);

#endif
