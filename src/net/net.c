#include "src/net/net.h"

#include "src/base/progress.h"
#include "src/net/native.h"

#include <assert.h>
#include <limits.h>

hvd_status net_isend(net_comm comm, const void *data, size_t bytes, int to, int tag,
                     net_request *request)
{
    assert(bytes <= INT_MAX && to >= 0 && to < comm.size);
    return mpi_checked(PMPI_Isend(data, (int)bytes, MPI_BYTE, to, tag, mpi_comm_of(comm),
                                  mpi_request_for(request)));
}

hvd_status net_issend(net_comm comm, const void *data, size_t bytes, int to, int tag,
                      net_request *request)
{
    assert(bytes <= INT_MAX && to >= 0 && to < comm.size);
    return mpi_checked(PMPI_Issend(data, (int)bytes, MPI_BYTE, to, tag, mpi_comm_of(comm),
                                   mpi_request_for(request)));
}

hvd_status net_irecv(net_comm comm, void *data, size_t room, int from, int tag,
                     net_request *request)
{
    assert(room <= INT_MAX && from >= 0 && from < comm.size);
    MPI_Request *handle = mpi_request_for(request);
    request->receives = true;
    return mpi_checked(PMPI_Irecv(data, (int)room, MPI_BYTE, from, tag, mpi_comm_of(comm), handle));
}

hvd_status net_iprobe(net_comm comm, int tag, int *from)
{
    int found = 0;
    MPI_Status status;
    *from = -1;
    TRY_MPI(PMPI_Iprobe(MPI_ANY_SOURCE, tag, mpi_comm_of(comm), &found, &status));
    if (found)
        *from = status.MPI_SOURCE;
    return HVD_OK;
}

hvd_status net_test(net_request *request)
{
    if (!request->active)
        return HVD_OK;
    int done = 0;
    int bytes = 0;
    MPI_Status status;
    TRY_MPI(PMPI_Test((MPI_Request *)&request->handle, &done, &status));
    request->active = !done;
    if (done && request->receives)
        TRY_MPI(PMPI_Get_count(&status, MPI_BYTE, &bytes));
    request->received_bytes = (size_t)bytes;
    return HVD_OK;
}

hvd_status net_cancel(net_request *request)
{
    MPI_Request *handle = (MPI_Request *)&request->handle;
    request->active = false;
    TRY_MPI(PMPI_Cancel(handle));
    return mpi_checked(PMPI_Wait(handle, MPI_STATUS_IGNORE));
}

bool net_has_completed(net_request *request, hvd_status *failure)
{
    return *failure == HVD_OK && !latch_error(failure, net_test(request)) && !request->active;
}

hvd_status net_ibarrier(net_comm comm, net_request *request)
{
    return mpi_checked(PMPI_Ibarrier(mpi_comm_of(comm), mpi_request_for(request)));
}

hvd_status net_ibroadcast(net_comm comm, void *data, size_t bytes, int root, net_request *request)
{
    return mpi_checked(
        PMPI_Ibcast(data, (int)bytes, MPI_BYTE, root, mpi_comm_of(comm), mpi_request_for(request)));
}

hvd_status net_iallgather(net_comm comm, void *all, size_t bytes_each, net_request *request)
{
    return mpi_checked(PMPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, (int)bytes_each,
                                       MPI_BYTE, mpi_comm_of(comm), mpi_request_for(request)));
}

hvd_status net_iallreduce(net_comm comm, void *values, int count, net_reduction how,
                          net_request *request)
{
    mpi_reduction by = mpi_reduction_of(how);
    return mpi_checked(PMPI_Iallreduce(MPI_IN_PLACE, values, count, by.type, by.op,
                                       mpi_comm_of(comm), mpi_request_for(request)));
}
