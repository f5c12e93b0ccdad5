/* MPI waits by spinning, which takes half the time of a worker on the same core, and mpirun often
 * binds a rank to one. The preload calls this before each wait or test; it is for no one else. */
#ifndef DROPIN_MAKE_WAY_H
#define DROPIN_MAKE_WAY_H

#include <hvd.h>
#include <stdbool.h>

typedef enum wait_kind { AWAITS_NONE, AWAITS_ANY, AWAITS_ALL } wait_kind;

/* While a worker is busy this yields the core once, and then for as long as the wait could not
 * return for lack of the worker's results. The requests are MPI_Fint if `fortran`. */
HVD_API void hvd_internal_make_way(wait_kind which, int count, const void *requests, bool fortran);

#endif
