/* The requests of a broadcast, an allgather, a reduce-scatter and an alltoall. */
#ifndef OPS_TRANSFER_REQUEST_H
#define OPS_TRANSFER_REQUEST_H

#include "src/ops/request.h"
#include "src/ops/services.h"

/* The arguments, unchecked. */
typedef struct transfer_call {
    call_kind kind;
    const void *input;
    size_t count;
    hvd_type type;
    const hvd_options *options;
    void *output;
    hvd_op op;
    int root;
    const hvd_room *room;
    const size_t *splits; /* an alltoall's, or the `shares` of a reduce-scatter's request */
} transfer_call;

request request_transfer(const transfer_call *a, const services *s);

#endif
