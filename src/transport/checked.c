#include "src/transport/checked.h"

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

hvd_status fail_together(MPI_Comm comm, hvd_status mine)
{
    struct {
        hvd_status status;
        char text[ERROR_TEXT];
    } failure = {.status = mine};
    snprintf(failure.text, sizeof failure.text, "%s", hvd_last_error());

    int rank = 0;
    TRY_MPI(PMPI_Comm_rank(comm, &rank));
    int first = mine == HVD_OK ? INT_MAX : rank;
    TRY_MPI(PMPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, comm));
    if (first == INT_MAX)
        return mine;
    TRY_MPI(PMPI_Bcast(&failure, sizeof failure, MPI_BYTE, first, comm));
    return FAIL(failure.status, "rank %d: %s", first, failure.text);
}
