/* Whether a call's codec runs, and by which schedule. Fixed rules come first, and the tuner decides
 * the rest. Every rank comes to the same plan. */
#ifndef OPS_PLAN_H
#define OPS_PLAN_H

#include "src/ops/request.h"
#include "src/ops/services.h"

/* Why the call's codec could not run on any network, or NULL. */
const char *plan_rules_out(const services *s, const request *r);
/* The codec, the schedule and the size of messages. */
plan plan_choose(const services *s, const request *r, bool blocking);

/* Whether the call's plan depends on a measurement that is still to be taken. */
bool plan_needs_measurement(const services *s, const request *r);
/* Whether the data is small enough to be reduced during negotiation, and free to be. */
bool plan_allows_eager(const services *s, const request *r, bool blocking);

#endif
