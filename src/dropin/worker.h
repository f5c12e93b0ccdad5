/* Non-blocking calls: a thread for each communicator performs them in order, so they progress
 * whatever the program does meanwhile. Each is a generalised request, which every wait and test
 * call knows.
 */
#ifndef DROPIN_WORKER_H
#define DROPIN_WORKER_H

#include "src/dropin/ledger.h"

typedef struct worker worker;

/* Starts the thread if `*w` is NULL. Needs MPI_THREAD_MULTIPLE. */
hvd_status worker_submit(worker **w, communicator *c, const taken_call *taken, MPI_Request *handle);

/* Both take NULL, and return once all submitted calls are done and the communicator is free to use.
 */
void worker_wait(worker *w);
void worker_stop(worker *w);

/* Whether this worker, which may be NULL, has a call to perform; and whether any worker has. */
bool worker_is_busy(worker *w);
bool worker_any_busy(void);

/* Returns once no worker is inside MPI for a call whose result the program may already have. */
void worker_let_completions_end(void);

typedef enum request_state {
    REQUEST_FOREIGN, /* not a worker's */
    REQUEST_PENDING,
    REQUEST_DONE,
    REQUEST_STATES
} request_state;

request_state worker_request_state(MPI_Request handle);

#endif
