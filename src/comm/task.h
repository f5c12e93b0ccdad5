/* A task is an operation with all that the communicator needs to schedule it. Only the thread that
 * holds the progress lock touches it, from when it is taken in until it is finished. */
#ifndef COMM_TASK_H
#define COMM_TASK_H

#include "src/comm/comm.h"
#include "src/negotiate/negotiator.h"
#include "src/ops/operation.h"

#include <stdatomic.h>

typedef struct task {
    communicator *comm;
    announcement announcement;
    entry in_flight;   /* in the communicator's table, if it is asynchronous */
    struct task *next; /* among those submitted, or those unready */
    void *marker;      /* of the work on the caller's stream that makes its input */
    double submitted, agreed;

    /* The library frees a task of either of these kinds when it finishes. */
    bool stands_in; /* for the others' call, on a rank that has joined; `zeros` are its data */
    store zeros;
    bool has_no_handle; /* its submission has failed, and it only tells the other ranks so */

    /* For an asynchronous call, under the runtime's submit lock. */
    entry by_name, by_handle;
    bool grouped; /* its group has not ended, so it has not been submitted */
    int holders;  /* its handle, and the threads that poll it; the last one frees it */

    atomic_bool finished;
    hvd_status status; /* the operation's `why` explains it */
    operation op;      /* last, so that opening need not clear that text */
} task;

/* On the caller's thread, right after the request was made. */
void task_open(task *t, communicator *c, const request *r, bool negotiates_only);
/* A copy on the heap that owns its name and shape, or NULL. */
task *task_copy(const task *t);

static inline uint64_t task_key(const task *t)
{
    return t->announcement.entry.key;
}

static inline eager_data task_eager_data(const operation *op)
{
    const reduction *what = &op->call.what;
    return (eager_data){{what->input, what->type, what->prescale},
                        op->eager ? what->count : 0,
                        element_wide(what->type, what->op),
                        what->op};
}

/* Prepares the operation, and fills in the announcement from it. */
void task_prepare(task *t);
/* For one that has not been matched, once the tuner has changed. */
void task_prepare_again(task *t);
/* Gives back what it holds. Finishing does this too. */
void task_release(task *t);
/* Takes this thread's error text. Another thread may free the task as soon as this is done. */
void task_finish(task *t, hvd_status status);

static inline bool task_is_finished(task *t)
{
    return atomic_load_explicit(&t->finished, memory_order_acquire);
}

/* The status of a finished task. It sets this thread's error text. */
static inline hvd_status task_result(const task *t)
{
    return t->status == HVD_OK ? HVD_OK : FAIL(t->status, "%s", t->op.why);
}

#endif
