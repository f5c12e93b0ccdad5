/* Non-blocking calls: a thread for each context performs them in order, so they progress whatever
 * the program does meanwhile. Each is a generalised request, which every wait and test call knows.
 */
#ifndef DROPIN_WORKER_H
#define DROPIN_WORKER_H

#include "src/dropin/ledger.h"

typedef struct worker worker;

/* Starts the thread if `*w` is NULL. Needs MPI_THREAD_MULTIPLE. */
hvd_status worker_submit(worker **w, context *c, const taken_call *taken, MPI_Request *handle);

/* Both take NULL, and return once all submitted calls are done and the context is free to use. */
void worker_wait(worker *w);
void worker_stop(worker *w);

/* Whether any worker of this process has a call to perform. */
bool worker_any_busy(void);

#endif
