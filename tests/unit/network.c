#include "tests/unit/network.h"

#include "src/base/table.h"

#include <stdlib.h>
#include <string.h>

typedef struct letter {
    struct letter *next;
    int from, hops;
    size_t bytes;
    unsigned char data[];
} letter;

endpoint *endpoints;
static int ranks;

void network_open(int size)
{
    free(endpoints);
    ranks = size;
    endpoints = calloc((size_t)size, sizeof *endpoints);
}

void network_connect(exchange *e, int rank, outbox *outboxes)
{
    exchange_open(e, (net_comm){.rank = rank, .size = ranks}, outboxes, &endpoints[rank].failure);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(net_isend) __wrap_net_isend;
__typeof__(net_irecv) __wrap_net_irecv;
__typeof__(net_iprobe) __wrap_net_iprobe;
__typeof__(net_has_completed) __wrap_net_has_completed;

hvd_status __wrap_net_isend(net_comm comm, const void *data, size_t bytes, int to, int tag,
                            net_request *request)
{
    (void)tag;
    letter **end = &endpoints[to].inbox;
    while (*end)
        end = &(*end)->next;
    *end = malloc(sizeof **end + bytes);
    **end = (letter){NULL, comm.rank, endpoints[comm.rank].hops + 1, bytes};
    endpoints[comm.rank].sent++;
    memcpy((*end)->data, data, bytes);
    request->active = false;
    return HVD_OK;
}

hvd_status __wrap_net_irecv(net_comm comm, void *data, size_t room, int from, int tag,
                            net_request *request)
{
    (void)room, (void)tag;
    endpoints[comm.rank].receive_into = data;
    endpoints[comm.rank].receive_from = from;
    request->active = true;
    return HVD_OK;
}

hvd_status __wrap_net_iprobe(net_comm comm, int tag, int *from)
{
    (void)tag;
    *from = endpoints[comm.rank].inbox ? endpoints[comm.rank].inbox->from : -1;
    return HVD_OK;
}

bool __wrap_net_has_completed(net_request *request, hvd_status *failure)
{
    endpoint *r = CONTAINER_OF(failure, endpoint, failure);
    letter **link = &r->inbox;
    while (*link && (*link)->from != r->receive_from)
        link = &(*link)->next;
    letter *arrived = *link;
    if (request->active && arrived) {
        *link = arrived->next;
        memcpy(r->receive_into, arrived->data, arrived->bytes);
        *request = (net_request){.received_bytes = arrived->bytes};
        r->hops = arrived->hops > r->hops ? arrived->hops : r->hops;
        free(arrived);
    }
    return !request->active;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
