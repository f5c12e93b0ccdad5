#include "src/net/bootstrap.h"

#include "src/net/native.h"
#include "src/net/tags.h"

#include <limits.h>

hvd_status net_split(net_comm comm, int colour, int key, net_comm *out)
{
    MPI_Comm part = MPI_COMM_NULL;
    int code = PMPI_Comm_split(mpi_comm_of(comm), colour == NET_NO_COLOUR ? MPI_UNDEFINED : colour,
                               key, &part);
    *out = net_comm_of(code == MPI_SUCCESS ? part : MPI_COMM_NULL);
    return mpi_checked(code);
}

hvd_status net_subset(net_comm comm, const int *ranks, int count, net_comm *out)
{
    MPI_Group all = MPI_GROUP_NULL, some = MPI_GROUP_NULL;
    MPI_Comm made = MPI_COMM_NULL;
    TRY_MPI(PMPI_Comm_group(mpi_comm_of(comm), &all));
    int code = PMPI_Group_incl(all, count, ranks, &some);
    PMPI_Group_free(&all);
    TRY_MPI(code);
    code = PMPI_Comm_create_group(mpi_comm_of(comm), some, TAG_SUBSET, &made);
    PMPI_Group_free(&some);
    TRY_MPI(code);
    *out = net_comm_of(made);
    return HVD_OK;
}

hvd_status net_split_by_node(net_comm comm, net_comm *out)
{
    MPI_Comm node = MPI_COMM_NULL;
    TRY_MPI(PMPI_Comm_split_type(mpi_comm_of(comm), MPI_COMM_TYPE_SHARED, comm.rank, MPI_INFO_NULL,
                                 &node));
    *out = net_comm_of(node);
    return HVD_OK;
}

/* It splits, because MPI_Comm_dup would run the program's attribute callbacks. */
hvd_status net_private_copy(net_comm comm, int key, net_comm *out)
{
    TRY(net_split(comm, 0, key, out));
    PMPI_Comm_set_errhandler(mpi_comm_of(*out), MPI_ERRORS_RETURN);
    return HVD_OK;
}

void net_free(net_comm *comm)
{
    MPI_Comm handle = mpi_comm_of(*comm);
    if (comm->size > 0)
        PMPI_Comm_free(&handle);
    *comm = (net_comm){.size = 0};
}

hvd_status net_barrier(net_comm comm)
{
    return mpi_checked(PMPI_Barrier(mpi_comm_of(comm)));
}

hvd_status net_broadcast(net_comm comm, void *data, size_t bytes, int root)
{
    return mpi_checked(PMPI_Bcast(data, (int)bytes, MPI_BYTE, root, mpi_comm_of(comm)));
}

hvd_status net_allgather(net_comm comm, const void *mine, size_t bytes, void *all)
{
    return mpi_checked(
        PMPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, mpi_comm_of(comm)));
}

hvd_status net_gather(net_comm comm, const void *mine, size_t bytes, void *all)
{
    return mpi_checked(
        PMPI_Gather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, 0, mpi_comm_of(comm)));
}

hvd_status net_allreduce(net_comm comm, void *values, int count, net_reduction how)
{
    mpi_reduction by = mpi_reduction_of(how);
    return reduce_together(mpi_comm_of(comm), values, count, by.type, by.op);
}

hvd_status fail_together(net_comm comm, hvd_status mine)
{
    int lowest = mine == HVD_OK ? INT_MAX : comm.rank;
    TRY(net_allreduce(comm, &lowest, 1, NET_INT_MIN));
    if (lowest == INT_MAX)
        return mine;
    saved_error first = {0};
    if (comm.rank == lowest)
        error_save(&first, mine);
    TRY(net_allreduce(comm, &first, sizeof first, NET_BYTE_OR));
    return FAIL(first.status, "rank %d: %s", lowest, first.text);
}
