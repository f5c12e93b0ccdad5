/* Messages between ranks. No function here waits for another rank.
 *
 * This folder makes all of the core's MPI calls, and its headers hide MPI's types. So the layers
 * above it compile without mpi.h, and are the same for every MPI. */
#ifndef NET_NET_H
#define NET_NET_H

#include "src/base/error.h"

#include <stdbool.h>

enum { LARGEST_EAGER = 62 << 10 }; /* what Open MPI sends over TCP without a handshake */

/* Room for an MPI handle, which is an int in MPICH and a pointer in Open MPI. */
typedef struct net_handle {
    _Alignas(void *) unsigned char bytes[sizeof(void *)];
} net_handle;

/* An MPI communicator. A zeroed one stands for none. */
typedef struct net_comm {
    net_handle handle;
    int rank, size;
} net_comm;

/* An MPI request. A zeroed one is complete. */
typedef struct net_request {
    net_handle handle;
    bool active, receives;
    size_t received_bytes; /* once a receive is complete */
} net_request;

/* After one of these errors MPI may still hold the call's buffers, and the job cannot go on. */
static inline bool status_is_final(hvd_status status)
{
    return status == HVD_ERR_TIMEOUT || status == HVD_ERR_TRANSPORT;
}

/* ---- Point to point ------------------------------------------------------------------------ */

hvd_status net_isend(net_comm comm, const void *data, size_t bytes, int to, int tag,
                     net_request *request);
/* Completes only once the receive has been posted. */
hvd_status net_issend(net_comm comm, const void *data, size_t bytes, int to, int tag,
                      net_request *request);
hvd_status net_irecv(net_comm comm, void *data, size_t room, int from, int tag,
                     net_request *request);
/* Sets *from to a rank whose message has arrived with this tag, or to -1. */
hvd_status net_iprobe(net_comm comm, int tag, int *from);

/* Clears `active` if the request has completed. */
hvd_status net_test(net_request *request);
/* Withdraws a receive that no send will match. */
hvd_status net_cancel(net_request *request);

/* net_test for a progress loop. A failure goes to *failure, and counts as not complete. */
bool net_has_completed(net_request *request, hvd_status *failure);

/* ---- Collectives. All work in place. ------------------------------------------------------- */

typedef enum net_reduction {
    NET_INT_SUM,
    NET_INT_MIN,
    NET_INT_MAX,
    NET_INT_PAIR_MIN, /* the least first int, with the least second one that goes with it */
    NET_DOUBLE_MAX,
    NET_BYTE_AND,
    NET_BYTE_OR
} net_reduction;

hvd_status net_ibarrier(net_comm comm, net_request *request);
hvd_status net_ibroadcast(net_comm comm, void *data, size_t bytes, int root, net_request *request);
hvd_status net_iallgather(net_comm comm, void *all, size_t bytes_each, net_request *request);
hvd_status net_iallreduce(net_comm comm, void *values, int count, net_reduction how,
                          net_request *request);

#endif
