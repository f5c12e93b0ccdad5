#include "src/net/checked.h"

#include <limits.h>
#include <stdio.h>

hvd_status mpi_checked(int code)
{
    if (code == MPI_SUCCESS)
        return HVD_OK;
    char text[MPI_MAX_ERROR_STRING] = "unknown error";
    int length = 0;
    PMPI_Error_string(code, text, &length);
    return FAIL(HVD_ERR_TRANSPORT, "MPI failed: %s", text);
}

/* Open MPI confuses a non-blocking collective with the messages of an MPI_Comm_idup that the
 * program has pending. MPICH 5 gets blocking ones wrong between ranks of different thread levels,
 * such as a server and a worker on one host. */
hvd_status reduce_together(MPI_Comm comm, void *values, int count, MPI_Datatype type, MPI_Op op)
{
#ifdef OPEN_MPI
    return mpi_checked(PMPI_Allreduce(MPI_IN_PLACE, values, count, type, op, comm));
#else
    MPI_Request request = MPI_REQUEST_NULL;
    TRY_MPI(PMPI_Iallreduce(MPI_IN_PLACE, values, count, type, op, comm, &request));
    return mpi_checked(PMPI_Wait(&request, MPI_STATUS_IGNORE));
#endif
}

hvd_status fail_together(MPI_Comm comm, hvd_status mine)
{
    int rank = 0;
    TRY_MPI(PMPI_Comm_rank(comm, &rank));
    int lowest = mine == HVD_OK ? INT_MAX : rank;
    TRY(reduce_together(comm, &lowest, 1, MPI_INT, MPI_MIN));
    if (lowest == INT_MAX)
        return mine;
    first_failure first = {0};
    if (rank == lowest) {
        first.status = mine;
        snprintf(first.text, sizeof first.text, "%s", hvd_last_error());
    }
    TRY(reduce_together(comm, &first, sizeof first, MPI_BYTE, MPI_BOR));
    return FAIL(first.status, "rank %d: %s", lowest, first.text);
}
