/* The choices left to the library. They follow from the layout, the call and the settings, never
 * from a measurement, and so are the same on every rank and in every run. */
#ifndef API_PLANNER_H
#define API_PLANNER_H

#include "src/api/context.h"
#include "src/api/request.h"

int planner_depth(const settings *s);
space_sizes planner_sizes(const settings *s, const crew *team, bool on_host);

/* The codec and the schedule. */
plan planner_plan(const context *c, const request *r);
/* Whether the data is small enough to ride on the ranks' check, and free to. */
bool planner_rides(const request *r, const call *made);
/* The rest of the plan: the way that the bytes take. For device buffers the device must be open. */
void planner_route(context *c, const request *r, bool blocking, call *made);

#endif
