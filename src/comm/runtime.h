/* A runtime drives the communicators that belong together: a communicator's, and its process sets'.
 *
 * Whoever waits for a call drives all of them, so that a blocking call or a wait costs no switch of
 * threads. While calls are in flight and nobody waits, the progress thread does. */
#ifndef COMM_RUNTIME_H
#define COMM_RUNTIME_H

#include "src/engine/timeline.h"
#include "src/ops/operation.h"

#include <pthread.h>

typedef struct runtime {
    pthread_mutex_t driving; /* held by whoever touches a communicator */
    timeline *timeline;
    communicator *communicators; /* a list; changing it takes both locks */
    int thread_level;            /* MPI's */
    atomic_int unfinished, waiters;
    atomic_bool has_mail;
    atomic_bool dormant; /* the thread sleeps until it is told that it is needed */

    /* The submission is where calls are handed in. It is never held for long, and guards the rest.
     */
    pthread_mutex_t submit_lock;
    pthread_cond_t work;
    operation *inbox, *last_in;
    table tickets, claims; /* calls that have a handle: by that, and by set and name */
    enum { THREAD_NONE, THREAD_RUNNING, THREAD_STOPPING } thread_state;
    pthread_t thread;
} runtime;

void runtime_open(runtime *rt, communicator *first);
/* Ends the thread, and frees the calls that nobody has waited for. */
void runtime_close(runtime *rt);

/* HVD_ERR_STATE once MPI has been finalized. */
hvd_status runtime_check_mpi(void);

/* The program's allocator runs on the driving thread, which cannot wait for itself. The check gives
 * HVD_ERR_STATE inside it. */
void *runtime_call_allocator(const hvd_room *room, size_t count);
hvd_status runtime_check_not_called_back(void);

/* Whether some thread's open group has a call on this communicator. */
bool runtime_has_grouped(runtime *rt, const communicator *c);

/* For work on the communicators, apart from calls. Whatever has been posted is taken in first. */
void runtime_enter(runtime *rt);
void runtime_leave(runtime *rt);

/* Runs an opened operation as a blocking call. */
hvd_status runtime_run(operation *op);

/* Hands in a list of operations at once, and returns. Any thread may. */
void runtime_post(runtime *rt, operation *first);
/* Returns whether the operation is finished, after at most about `seconds`. */
bool runtime_wait(runtime *rt, operation *op, double seconds);

#endif
