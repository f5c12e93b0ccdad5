/* A worker is a thread that makes the blocking sum for each non-blocking one on a communicator,
 * in order. It only queues: all progress is the library's, as in any blocking call.
 *
 * The library's asynchronous calls cannot stand in for it. A sum here may have to measure the link,
 * repeat itself in MPI for an audit, or fall back to MPI for mixed memory, and each of those
 * blocks, which the progress thread must not. A thread is also needed to complete the request. */
#ifndef DROPIN_WORKER_H
#define DROPIN_WORKER_H

#include "src/dropin/mpi_call.h"

typedef struct worker worker;
struct attachment;

/* Starts the thread if `*w` is NULL. Needs MPI_THREAD_MULTIPLE. */
hvd_status worker_submit(worker **w, struct attachment *a, const mpi_call *m);

/* Whether any has a sum to make. */
bool workers_are_busy(void);

/* The rest accept NULL. */

bool worker_is_busy(worker *w);
/* Returns once all submitted sums are done, when the caller may use the communicator itself. */
void worker_wait(worker *w);
/* Waits in the same way, then ends the thread and frees the worker. */
void worker_stop(worker *w);

#endif
