/* The program's calls of MPI_Comm_idup that no wait or test has completed yet. The preload
 * reports them through the hvd_internal_ functions. */
#ifndef DROPIN_IDUPS_H
#define DROPIN_IDUPS_H

#include <hvd.h>
#include <stdbool.h>

typedef enum idup_state { IDUPS_UNKNOWN, IDUPS_NONE, IDUPS_PENDING } idup_state;

idup_state idups_state(void);
/* Says that the preload reports every MPI_Comm_idup of this process. */
void idups_are_reported(void);

/* `request` points to the call's MPI_Request. */
HVD_API void hvd_internal_idup_started(const void *request);

/* These go around a wait or test, the second only if the first found such a request among its
 * own. The requests are MPI_Fint if `fortran`. */
HVD_API bool hvd_internal_idups_awaited(int count, const void *requests, bool fortran);
HVD_API void hvd_internal_idups_collect(const void *requests, bool fortran);

#endif
