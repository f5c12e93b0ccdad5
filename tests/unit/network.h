/* A network of queues in memory, for exchanges among many ranks in one process. The linker wraps
 * the four functions that an exchange uses. */
#ifndef TESTS_UNIT_NETWORK_H
#define TESTS_UNIT_NETWORK_H

#include "src/net/exchange.h"

typedef struct endpoint {
    struct letter *inbox;
    void *receive_into;
    int receive_from;
    int hops; /* in the longest chain of messages that it has heard of */
    int sent;
    hvd_status failure;
} endpoint;

/* One for each rank. */
extern endpoint *endpoints;

/* Replaces any earlier network. */
void network_open(int size);
/* `e` must be zeroed, and the outboxes may be NULL. */
void network_connect(exchange *e, int rank, outbox *outboxes);

#endif
