/* Decides whether a call goes to Halved or to MPI. The answers follow from what MPI wants to be the
 * same on all ranks, and from what the ranks have agreed, so all go the same way. What may differ
 * between them is left to a vote (perform.h). */
#ifndef DROPIN_CHOOSE_H
#define DROPIN_CHOOSE_H

#include "src/dropin/attachment.h"
#include "src/dropin/reason.h"

/* Whether the options ask for something that MPI's own allreduce would leave undone. */
bool options_need_halved(const hvd_options *options);

/* Whether any call of this kind could be Halved's. The job's settings may be NULL. */
bool choose_by_kind(const settings *job, mpi_kind kind);
/* Looks at the call alone, and completes it. */
reason choose_by_call(mpi_call *m);
/* Looks at the job's settings, which may be NULL. */
reason choose_by_settings(const settings *job, const mpi_call *m);
/* Looks at what is known of the communicator. A later step of the set-up may find a reason yet. */
reason choose_by_communicator(const attachment *a, const mpi_call *m);

/* Why no codec can run on this call, if it is known before any measurement. */
reason why_not_coded(const attachment *a, const mpi_call *m);
/* Why none can run on any call of this communicator, or NULL. */
const char *why_never_coded(const attachment *a);
/* The size in bytes from which a codec may run. */
size_t least_coded(const settings *s, const mpi_call *m);

#endif
