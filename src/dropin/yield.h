/* MPI waits by spinning, which takes half of a core from a worker that shares it, and mpirun often
 * binds a rank to one core. So the preload yields the core before each wait or test call. */
#ifndef DROPIN_YIELD_H
#define DROPIN_YIELD_H

#include <hvd.h>
#include <stdbool.h>

typedef enum wait_kind { AWAITS_NONE, AWAITS_ANY, AWAITS_ALL } wait_kind;

/* Does nothing unless a worker has a sum to make. Then it yields once, and goes on yielding for as
 * long as the wait could not return without that sum. The requests are MPI_Fint if `fortran`. */
HVD_API void hvd_internal_yield_to_workers(wait_kind which, int count, const void *requests,
                                           bool fortran);

#endif
