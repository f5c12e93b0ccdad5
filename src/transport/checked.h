/* Turning failures into hvd_status: MPI's own, and those of any one rank. */
#ifndef TRANSPORT_CHECKED_H
#define TRANSPORT_CHECKED_H

#include "src/base/error.h"

#include <mpi.h>

/* HVD_OK, or HVD_ERR_TRANSPORT with MPI's words for `code`. */
hvd_status mpi_checked(int code);

#define TRY_MPI(call) TRY(mpi_checked(call))

/* Collective and blocking, for set-up. If `mine` is an error on any rank, every rank returns the
 * lowest such rank's status, with that rank's text. */
hvd_status fail_together(MPI_Comm comm, hvd_status mine);

/* Waits for a request, for at most `seconds` unless that is 0. `got` may be MPI_STATUS_IGNORE. */
hvd_status mpi_wait_within(double seconds, MPI_Request *request, MPI_Status *got);

typedef struct first_failure {
    int rank;
    hvd_status status;
    char text[ERROR_TEXT];
} first_failure;

/* fail_together under such a limit. After a timeout MPI keeps `room`. */
hvd_status fail_together_within(double seconds, MPI_Comm comm, hvd_status mine,
                                first_failure *room);

#endif
