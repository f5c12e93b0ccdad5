/* The last word on whether Halved takes a call other than an allreduce. It does so only to run a
 * codec where that pays, and only if every rank's types and buffers allow it. */
#ifndef DROPIN_VOTE_H
#define DROPIN_VOTE_H

#include "src/dropin/flat_call.h"
#include "src/dropin/reason.h"

/* Collective. `mine` is what flat_open has said. All ranks get the same reason, or none. */
hvd_status vote_on(communicator *c, const settings *agreed, const flat_call *f, obstacle mine,
                   reason *why_not);

/* Why the planner would run no codec on a sum, if it can tell without measuring; or NULL. */
const char *plan_declines_sum(communicator *c, const mpi_call *m);

#endif
