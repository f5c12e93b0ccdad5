/* One call that has come as far as Halved's communicator, from start to finish. */
#ifndef DROPIN_PERFORM_H
#define DROPIN_PERFORM_H

#include "src/dropin/attachment.h"
#include "src/dropin/reason.h"

/* Collective and blocking. Either it makes the call, or all ranks get a reason to turn to MPI:
 * MPI allows buffers that Halved refuses, such as host memory on one rank and a GPU's on another.
 */
hvd_status perform(attachment *a, const mpi_call *m, reason *why_not);

/* For a non-blocking sum, which is too late by now for the program's communicator. If need be, MPI
 * makes it on Halved's. */
hvd_status perform_in_any_case(attachment *a, const mpi_call *m);

#endif
