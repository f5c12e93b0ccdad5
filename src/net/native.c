#include "src/net/native.h"

hvd_status mpi_checked(int code)
{
    if (code == MPI_SUCCESS)
        return HVD_OK;
    char text[MPI_MAX_ERROR_STRING] = "unknown error";
    int length = 0;
    PMPI_Error_string(code, text, &length);
    return FAIL(HVD_ERR_TRANSPORT, "MPI failed: %s", text);
}

hvd_status mpi_check_intracommunicator(MPI_Comm comm)
{
    if (comm == MPI_COMM_NULL)
        return REFUSE("the communicator is MPI_COMM_NULL");
    int inter = 0;
    TRY_MPI(PMPI_Comm_test_inter(comm, &inter));
    return inter ? REFUSE("the communicator is an intercommunicator") : HVD_OK;
}

net_comm net_comm_of(MPI_Comm comm)
{
    net_comm made = {.size = 0};
    if (comm != MPI_COMM_NULL) {
        memcpy(&made.handle, &comm, sizeof(MPI_Comm));
        PMPI_Comm_rank(comm, &made.rank);
        PMPI_Comm_size(comm, &made.size);
    }
    return made;
}

mpi_reduction mpi_reduction_of(net_reduction how)
{
    const mpi_reduction all[] = {
        [NET_INT_SUM] = {MPI_INT, MPI_SUM},       [NET_INT_MIN] = {MPI_INT, MPI_MIN},
        [NET_INT_MAX] = {MPI_INT, MPI_MAX},       [NET_INT_PAIR_MIN] = {MPI_2INT, MPI_MINLOC},
        [NET_DOUBLE_MAX] = {MPI_DOUBLE, MPI_MAX}, [NET_BYTE_AND] = {MPI_BYTE, MPI_BAND},
        [NET_BYTE_OR] = {MPI_BYTE, MPI_BOR}};
    return all[how];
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
