/* Numbered sends and receives that one MPI call tests together, which is cheaper than one each. */
#ifndef NET_REQUEST_SET_H
#define NET_REQUEST_SET_H

#include "src/net/net.h"

enum { MAX_REQUESTS = 256 };

typedef struct request_set {
    int count;
    bool has_handshakes; /* set by a send or a room over LARGEST_EAGER; the owner clears it */
    bool active[MAX_REQUESTS];
    net_handle room[MAX_REQUESTS]; /* holds an array of MPI_Request */
} request_set;

void request_set_open(request_set *s, int count);

hvd_status request_set_send(request_set *s, int index, net_comm comm, const void *data,
                            size_t bytes, int to, int tag);
hvd_status request_set_receive(request_set *s, int index, net_comm comm, void *data, size_t room,
                               int from, int tag);

/* Clears `active` for the requests that have completed since the last test, and counts them. */
hvd_status request_set_test(request_set *s, int *completed);

#endif
