/* The part of Halved's interface that needs MPI's types. */
#ifndef HVD_MPI_H
#define HVD_MPI_H

#include <hvd.h>
#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* hvd_init over the ranks of an intracommunicator, for a caller that has started MPI, at any
 * thread level. Halved works on a duplicate, so the caller may go on using `comm`, or free it. */
HVD_API hvd_status hvd_init_comm(MPI_Comm comm);

#ifdef __cplusplus
}
#endif

#endif
