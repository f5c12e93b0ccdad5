/* Halved or MPI. Each answer follows from the count, type and op and from what the ranks have
 * agreed, so it is the same on all of them. It is NULL for Halved, or the reason for MPI. */
#ifndef DROPIN_CHOOSE_H
#define DROPIN_CHOOSE_H

#include "src/dropin/attachment.h"

/* By the call alone. If that may be Halved, fills in Halved's terms from MPI's. */
const char *choose_by_call(taken_call *t);

/* By the job's settings, on any communicator. Without settings it may be Halved. */
const char *choose_by_settings(const settings *job, const taken_call *t);

/* As the set-up goes on, this may turn from Halved to MPI. */
const char *choose_by_communicator(const attachment *a, const taken_call *t);

#endif
