/* A runtime decides which thread makes progress on a communicator and its process sets.
 *
 * Whoever waits for a call does, so that a blocking call or a wait costs no switch of threads.
 * While calls are in flight and nobody waits, the progress thread does. */
#ifndef COMM_RUNTIME_H
#define COMM_RUNTIME_H

#include "src/comm/task.h"
#include "src/engine/timeline.h"

#include <pthread.h>

typedef struct runtime {
    uint64_t serial; /* no two runtimes of a process have the same */
    bool mpi_thread_safe;
    atomic_int unfinished, waiters;
    atomic_bool has_submissions;
    atomic_bool thread_sleeps; /* until it is told that it is needed */

    /* Whoever touches a communicator holds this. */
    pthread_mutex_t progress_lock;
    timeline *timeline;

    /* This is never held for long, so that submitting a call never waits for progress. */
    pthread_mutex_t submit_lock;
    task *submitted, *last_submitted; /* that have yet to be taken in */
    table by_handle, by_name;         /* the calls that have a handle */
    enum { THREAD_NONE, THREAD_RUNNING, THREAD_STOPPING } thread_state;
    pthread_t thread;
    pthread_cond_t wake_thread;

    /* Changing these takes both locks. */
    communicator *communicators; /* a list, with the runtime's owner first */
    struct process_set *sets;
    int shared_sets_added, private_sets_added;
} runtime;

void runtime_open(runtime *rt, communicator *owner);

/* HVD_ERR_STATE once MPI has been finalized. */
hvd_status runtime_check_mpi(void);

/* Take and release the progress lock, for work on the communicators. Whatever has been submitted is
 * taken in first. */
void runtime_enter(runtime *rt);
void runtime_leave(runtime *rt);

/* One turn of every communicator's progress loop. It needs the progress lock, and returns whether
 * anything moved. */
bool runtime_advance(runtime *rt);

/* Submits a list of tasks at once, and returns. Any thread may. */
void runtime_submit(runtime *rt, task *first);
/* Returns whether the task is finished, after at most about `seconds`. */
bool runtime_wait(runtime *rt, task *t, double seconds);

/* ---- progress_thread.c --------------------------------------------------------------------- */

/* These two need the submit lock. Where MPI allows no thread, or none can be had, calls advance
 * only in polls and waits. */
void progress_thread_start_once(runtime *rt);
bool progress_thread_is_running(const runtime *rt);
/* For a waiter that stops making progress. */
void progress_thread_wake_if_needed(runtime *rt);
void progress_thread_stop(runtime *rt);

/* ---- async.c ------------------------------------------------------------------------------- */

/* Whether some thread's open group has a call on this communicator. */
bool async_has_grouped(communicator *c);
/* Frees the calls that nobody has waited for. */
void async_free_handles(runtime *rt);

#endif
