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
/* hvd_serve, in a job whose workers give the same `comm` to hvd_init_comm. */
HVD_API hvd_status hvd_serve_comm(MPI_Comm comm);

/* ---- In place of MPI's calls --------------------------------------------------------------- */

/* These have the arguments, return codes and thread rules of MPI's calls, and need no hvd_init.
 * Halved takes large sums of real and complex floats, exactly unless HVD_CODEC names a codec, and
 * hands everything else to MPI. All ranks of a communicator must use them for the same calls.
 * An error goes to the communicator's handler; MPI_Error_string and hvd_last_error explain it. */
HVD_API int hvd_mpi_allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
                              MPI_Op op, MPI_Comm comm);

/* Every rank gives options, or none does. The same holds for a scale or a stream, which MPI could
 * not honour: with one, Halved takes a float sum of any size and refuses other calls. */
HVD_API int hvd_mpi_allreduce_with(const void *sendbuf, void *recvbuf, int count,
                                   MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
                                   const hvd_options *options);

/* Runs on a thread of Halved's where all ranks have MPI_THREAD_MULTIPLE and the communicator has
 * been prepared, by hvd_mpi_prepare or by a blocking call that Halved took. Otherwise it is MPI's.
 */
HVD_API int hvd_mpi_iallreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
                               MPI_Op op, MPI_Comm comm, MPI_Request *request);

/* Collective and blocking. Does now the set-up that the first large call would do. */
HVD_API int hvd_mpi_prepare(MPI_Comm comm);

#if MPI_VERSION >= 4
HVD_API int hvd_mpi_allreduce_c(const void *sendbuf, void *recvbuf, MPI_Count count,
                                MPI_Datatype datatype, MPI_Op op, MPI_Comm comm);
HVD_API int hvd_mpi_iallreduce_c(const void *sendbuf, void *recvbuf, MPI_Count count,
                                 MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
                                 MPI_Request *request);
#endif

#ifdef __cplusplus
}
#endif

#endif
