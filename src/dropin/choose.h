/* Decides whether a call goes to Halved or to MPI. Each function returns NULL if Halved may take
 * it, or else the reason for MPI. The answers follow from the count, type and op and from what the
 * ranks have agreed, so they are the same on all ranks. */
#ifndef DROPIN_CHOOSE_H
#define DROPIN_CHOOSE_H

#include "src/dropin/attachment.h"

/* Looks at the call alone, and translates its count, type and op for Halved. */
const char *choose_by_call(sum_call *sum);

/* Looks at the job's settings, which may be NULL. */
const char *choose_by_settings(const settings *job, const sum_call *sum);

/* Looks at what is known of the communicator. A later step of the set-up may turn NULL to MPI. */
const char *choose_by_communicator(const attachment *a, const sum_call *sum);

#endif
