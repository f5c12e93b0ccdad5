/* Runs one function on a thread of its own, for set-up in which CUDA may wait for the whole GPU. */
#ifndef BASE_SETUP_THREAD_H
#define BASE_SETUP_THREAD_H

#include "src/base/error.h"
#include "src/base/progress.h"

#include <pthread.h>
#include <stdatomic.h>

/* A zeroed one is idle. */
typedef struct setup_thread {
    bool running;
    pthread_t thread;
    hvd_status (*work)(void *argument);
    void *argument;
    atomic_bool ended;
    saved_error result;
} setup_thread;

/* Starts `work` if the thread is idle. Call it again until it is DONE: *status, and this thread's
 * error text, are then those of `work`. */
progress setup_thread_run(setup_thread *t, hvd_status (*work)(void *), void *argument,
                          hvd_status *status);
/* Leaves running work to end by itself, so neither `t` nor its argument may ever be freed. Returns
 * whether there was any. */
bool setup_thread_abandon(setup_thread *t);

#endif
