/* MPI's own types and error codes, and their conversion. This header is for src/net, and for the
 * code whose interface is MPI's. */
#ifndef NET_NATIVE_H
#define NET_NATIVE_H

#include "src/net/net.h"

#include <mpi.h>
#include <string.h>

_Static_assert(sizeof(MPI_Comm) <= sizeof(net_handle), "a communicator's handle must fit");
_Static_assert(sizeof(MPI_Request) <= sizeof(net_handle), "a request's handle must fit");

/* HVD_OK, or HVD_ERR_TRANSPORT with MPI's words for `code`. */
hvd_status mpi_checked(int code);

#define TRY_MPI(call) TRY(mpi_checked(call))

/* Refuses MPI_COMM_NULL and intercommunicators. */
hvd_status mpi_check_intracommunicator(MPI_Comm comm);

/* Both refer to the same communicator. MPI_COMM_NULL gives a zeroed net_comm. */
net_comm net_comm_of(MPI_Comm comm);

static inline MPI_Comm mpi_comm_of(net_comm comm)
{
    MPI_Comm handle;
    memcpy(&handle, &comm.handle, sizeof(MPI_Comm));
    return handle;
}

/* Makes `pending` active, and returns the place where the call that starts it puts its handle. */
static inline MPI_Request *mpi_request_for(net_request *pending)
{
    *pending = (net_request){.active = true};
    return (MPI_Request *)&pending->handle;
}

typedef struct mpi_reduction {
    MPI_Datatype type;
    MPI_Op op;
} mpi_reduction;

mpi_reduction mpi_reduction_of(net_reduction how);

/* A small blocking allreduce in place, for set-up, that is safe on a program's communicator. */
hvd_status reduce_together(MPI_Comm comm, void *values, int count, MPI_Datatype type, MPI_Op op);

#endif
