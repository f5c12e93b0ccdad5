/* The choices left to the library: rules first, and then the cost model. They are the same on every
 * rank. */
#ifndef PLANNER_PLANNER_H
#define PLANNER_PLANNER_H

#include "src/api/context.h"
#include "src/api/request.h"

/* Why no profile could make the call's codec run, or NULL. */
const char *planner_rules_out(const context *c, const request *r);

/* The codec, the schedule and the fragment size. Until the network has been measured, a plan that
 * depends on it is provisional, and has the codec. */
plan planner_plan(context *c, const request *r, bool blocking);

/* Measures the network if that is still to do, and revises the calls that wait. It is collective
 * and blocking, and for admission, where all ranks are at the same call. */
hvd_status planner_inform(context *c);

/* Whether the data is small enough to ride on the ranks' check, and free to. */
bool planner_rides(const context *c, const request *r, const call *made);
/* The rest of the plan: the way that the bytes take. For device buffers the device must be open. */
void planner_route(context *c, const request *r, bool blocking, call *made);

#endif
