/* What the Python package calls beyond hvd.h. It ships with its own copy of the library, so these
 * are no part of the interface, and may change. */
#ifndef API_INTERNAL_H
#define API_INTERNAL_H

#include <hvd.h>

/* Leaves hvd_shutdown to the end of this process, for a language that cannot see its exit status.
 * It happens in the caller's MPI_Finalize, or if hvd_init started MPI, in an exit with status 0.
 * Another status waits for no rank, so that the launcher ends the job. Call it as late as possible:
 * exit handlers that come later, such as CUDA's, run earlier. */
HVD_API hvd_status hvd_internal_shutdown_at_exit(void);

/* Whether this build of the library takes GPU buffers. Needs no hvd_init. */
HVD_API int hvd_internal_cuda_built(void);

#endif
