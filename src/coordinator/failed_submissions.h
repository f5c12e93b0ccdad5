/* A submission that fails makes no call, and the program may make it again. Its record is kept
 * until then. If instead this rank shuts down, or another one stalls on the call, the record is
 * announced as a refused call, which fails it on all ranks. */
#ifndef COORDINATOR_FAILED_SUBMISSIONS_H
#define COORDINATOR_FAILED_SUBMISSIONS_H

#include "src/coordinator/operation.h"

/* These two are for under the desk lock. The first takes the operation over. */
void failed_submissions_keep(operation *op);
void failed_submissions_forget(context *c, uint64_t key);

/* These two are for the driving thread. A record stays while an earlier call has its key. */
void failed_submissions_announce(context *c, uint64_t key);
void failed_submissions_announce_all(context *c);

#endif
