/* The choices left to the library: rules first, and then the cost model. They are the same on every
 * rank. */
#ifndef OPS_PLAN_H
#define OPS_PLAN_H

#include "src/comm/comm.h"
#include "src/ops/request.h"

/* Why no profile could make the call's codec run, or NULL. */
const char *plan_rules_out(const communicator *c, const request *r);

/* The codec, the schedule and the fragment size. */
plan plan_choose(communicator *c, const request *r, bool blocking);

/* Whether the call's plan depends on a measurement that is still to be taken. */
bool plan_needs_measurement(const communicator *c, const request *r);
/* Collective and blocking, and so never for progress: a link can be timed only while the ranks at
 * both of its ends do nothing else. */
hvd_status plan_measure(communicator *c);

/* Whether the data is small enough to ride on the ranks' check, and free to. */
bool plan_is_eager(const communicator *c, const request *r, const call *made);
/* The rest of the plan: the way that the bytes take. For device buffers the device must be open. */
void plan_route(communicator *c, const request *r, bool blocking, call *made);

#endif
