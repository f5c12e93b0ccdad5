/* Halved's errors as MPI's. */
#ifndef DROPIN_MPI_ERROR_H
#define DROPIN_MPI_ERROR_H

#include <hvd.h>
#include <mpi.h>

/* MPI_SUCCESS for HVD_OK. Otherwise a code of Halved's own, whose MPI_Error_string is this
 * thread's error text until the next error with that status. */
int mpi_error_code(hvd_status status);

/* The same, after calling the communicator's error handler if it is an error. */
int mpi_error_raise(MPI_Comm comm, hvd_status status);

#endif
