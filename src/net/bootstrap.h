/* Making communicators, and the small blocking collectives that set-up needs. They have no timeout
 * of their own, so callers run them under a watchdog. */
#ifndef NET_BOOTSTRAP_H
#define NET_BOOTSTRAP_H

#include "src/net/net.h"

enum { NET_NO_COLOUR = -1 };

/* As MPI_Comm_split. A rank that has NET_NO_COLOUR gets a zeroed communicator. */
hvd_status net_split(net_comm comm, int colour, int key, net_comm *out);
/* A communicator of these ranks, which alone call this. */
hvd_status net_subset(net_comm comm, const int *ranks, int count, net_comm *out);
/* Into the groups of ranks that can share memory. */
hvd_status net_split_by_node(net_comm comm, net_comm *out);
/* A copy for the library's own messages, ordered by `key`. It and its parts return their errors. */
hvd_status net_private_copy(net_comm comm, int key, net_comm *out);
/* Leaves it zeroed, and is safe on one that is. */
void net_free(net_comm *comm);

hvd_status net_barrier(net_comm comm);
hvd_status net_broadcast(net_comm comm, void *data, size_t bytes, int root);
hvd_status net_allgather(net_comm comm, const void *mine, size_t bytes, void *all);
/* Only rank 0 needs `all`. */
hvd_status net_gather(net_comm comm, const void *mine, size_t bytes, void *all);
hvd_status net_allreduce(net_comm comm, void *values, int count, net_reduction how);

/* If `mine` is an error on any rank, every rank returns the lowest such rank's status and text. */
hvd_status fail_together(net_comm comm, hvd_status mine);

#endif
