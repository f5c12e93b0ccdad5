/* MPI waits by spinning, which takes half the time of a worker on the same core, and mpirun often
 * binds a rank to one. The preload calls this before each wait or test; it is for no one else. */
#ifndef DROPIN_MAKE_WAY_H
#define DROPIN_MAKE_WAY_H

#include <hvd.h>
#include <stdbool.h>

typedef enum awaited { AWAITS_NONE, AWAITS_ANY, AWAITS_ALL } awaited;

/* While a worker is busy, yields the core once for a test, and until a wait would return. It
 * completes no request. They are MPI_Fint if `fortran`, and unread for AWAITS_NONE. */
HVD_API void hvd_internal_make_way(awaited which, int count, const void *requests, bool fortran);

#endif
