/* Turning failures into hvd_status: MPI's own, and those of any one rank. */
#ifndef NET_CHECKED_H
#define NET_CHECKED_H

#include "src/base/error.h"

#include <mpi.h>

/* HVD_OK, or HVD_ERR_TRANSPORT with MPI's words for `code`. */
hvd_status mpi_checked(int code);

#define TRY_MPI(call) TRY(mpi_checked(call))

/* A small blocking allreduce in place, for set-up, that is safe on a program's communicator. */
hvd_status reduce_together(MPI_Comm comm, void *values, int count, MPI_Datatype type, MPI_Op op);

/* Collective and blocking, for set-up. If `mine` is an error on any rank, every rank returns the
 * lowest such rank's status, with that rank's text. */
hvd_status fail_together(MPI_Comm comm, hvd_status mine);

typedef struct first_failure {
    int rank;
    hvd_status status;
    char text[ERROR_TEXT];
} first_failure;

#endif
