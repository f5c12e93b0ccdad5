/* Non-blocking and persistent sums, where no thread of Halved's may call MPI.
 *
 * Halved can run such a sum only while the program waits for it, and only if all ranks do: a rank
 * that is in any other call of MPI's advances only MPI's own operations. So a sum is deferred when
 * it is started, and the ranks vote on it with a small non-blocking allreduce. A rank votes for
 * Halved when it comes to wait for nothing but deferred sums. It votes for MPI when it comes to any
 * other call that may wait, and then starts MPI's own sum without awaiting the count.
 *
 * This needs the preload on all ranks, and only one thread in MPI at a time. */
#ifndef DROPIN_DEFERRED_H
#define DROPIN_DEFERRED_H

#include "src/dropin/attachment.h"

/* Makes the request of a non-blocking or persistent sum. Gives an MPI error code. */
int deferred_add(attachment *a, const mpi_call *m);
/* As MPI_Startall. Returns false, and does nothing, if none of the requests is such a sum's. */
bool deferred_start(int count, MPI_Request *requests, int *code);

/* Before any other call that may wait: leaves all undecided sums to MPI. */
void deferred_give_up(void);

/* These go around a wait or test. In between, MPI's own requests stand in the program's array. */
void deferred_before_waiting(waiting *w);
int deferred_after_waiting(const waiting *w, int code);

/* Before an attachment ends. Its persistent sums outlast it, in MPI. */
void deferred_forget(const attachment *a);
/* Before MPI ends. */
void deferred_finish(void);

#endif
