/* One call that Halved has taken, from start to finish. */
#ifndef DROPIN_PERFORM_H
#define DROPIN_PERFORM_H

#include "src/dropin/attachment.h"

/* Whether the options ask for something that MPI's own allreduce would leave undone. */
bool options_need_halved(const hvd_options *options);

/* Collective and blocking. Where MPI allows buffers that Halved refuses, such as host memory on one
 * rank and device memory on another, all ranks turn to MPI together. */
hvd_status perform(attachment *a, const sum_call *sum);

#endif
