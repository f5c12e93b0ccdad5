#include "src/transport/checked.h"

#include "src/base/clock.h"
#include "src/base/pause.h"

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

hvd_status mpi_wait_within(double seconds, MPI_Request *request, MPI_Status *got)
{
    if (seconds == 0)
        return mpi_checked(PMPI_Wait(request, got));
    for (double began = seconds_now();;) {
        int done = 0;
        TRY_MPI(PMPI_Test(request, &done, got));
        if (done)
            return HVD_OK;
        double waited = seconds_now() - began;
        if (waited > seconds)
            return FAIL(HVD_ERR_TIMEOUT, "timed out: after %.1f s, some rank has not answered",
                        waited);
        pause_a_moment(waited, false, false);
    }
}

hvd_status fail_together_within(double seconds, MPI_Comm comm, hvd_status mine, first_failure *room)
{
    int rank = 0;
    TRY_MPI(PMPI_Comm_rank(comm, &rank));
    *room = (first_failure){.rank = mine == HVD_OK ? INT_MAX : rank, .status = mine};
    snprintf(room->text, sizeof room->text, "%s", hvd_last_error());

    MPI_Request request = MPI_REQUEST_NULL;
    TRY_MPI(PMPI_Iallreduce(MPI_IN_PLACE, &room->rank, 1, MPI_INT, MPI_MIN, comm, &request));
    TRY(mpi_wait_within(seconds, &request, MPI_STATUS_IGNORE));
    if (room->rank == INT_MAX)
        return mine;
    TRY_MPI(PMPI_Ibcast(room, sizeof *room, MPI_BYTE, room->rank, comm, &request));
    TRY(mpi_wait_within(seconds, &request, MPI_STATUS_IGNORE));
    return FAIL(room->status, "rank %d: %s", room->rank, room->text);
}

hvd_status fail_together(MPI_Comm comm, hvd_status mine)
{
    first_failure room;
    return fail_together_within(0, comm, mine, &room);
}
