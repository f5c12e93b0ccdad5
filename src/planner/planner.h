/* The choices left to the library: rules first, and then the cost model. They are the same on every
 * rank. */
#ifndef PLANNER_PLANNER_H
#define PLANNER_PLANNER_H

#include "src/api/context.h"
#include "src/api/request.h"

/* Why no profile could make the call's codec run, or NULL. */
const char *planner_rules_out(const context *c, const request *r);

/* The codec, the schedule and the fragment size. */
plan planner_plan(context *c, const request *r, bool blocking);

/* Whether the call's plan depends on a measurement that is still to be taken. */
bool planner_needs_measurement(const context *c, const request *r);
/* Collective and blocking, and so never for progress: a link can be timed only while the ranks at
 * both of its ends do nothing else. */
hvd_status planner_measure(context *c);

/* Whether the data is small enough to ride on the ranks' check, and free to. */
bool planner_rides(const context *c, const request *r, const call *made);
/* The rest of the plan: the way that the bytes take. For device buffers the device must be open. */
void planner_route(context *c, const request *r, bool blocking, call *made);

#endif
