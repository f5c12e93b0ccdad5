/* A submission that fails makes no call, and the program may make it again. Its record is kept
 * until then. If instead this rank shuts down, or another one stalls on the call, the record is
 * announced as a refused call, which fails it on all ranks. */
#ifndef COMM_FAILED_SUBMISSIONS_H
#define COMM_FAILED_SUBMISSIONS_H

#include "src/ops/operation.h"

/* These two are for under the submission lock. The first takes the operation over. */
void failed_submissions_keep(operation *op);
void failed_submissions_forget(communicator *c, uint64_t key);

/* These two are for the driving thread. A record stays while an earlier call has its key. */
void failed_submissions_announce(communicator *c, uint64_t key);
void failed_submissions_announce_all(communicator *c);

#endif
