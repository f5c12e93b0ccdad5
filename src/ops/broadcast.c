/* The broadcast: the root's data goes to one rank of every node, and from there to the others. */
#include "src/ops/transfer.h"

/* With less than this for each node, a chain's length costs more than a tree's second copy. */
enum { CHAIN_BYTES = 64 << 10 };

static progress broadcast(transfer *t)
{
    const request *r = &t->op->request;
    bool is_long = r->count * element_size(r->type) / CHAIN_BYTES >= (size_t)t->ranks->nodes;
    bool chained =
        r->algorithm == HVD_ALGORITHM_RING || (r->algorithm != HVD_ALGORITHM_TREE && is_long);
    transfer_plan(t, r->count);
    transfer_lay_out(t, chained ? &schedule_chain : &schedule_fan);
    *transfer_portion(t, r->root) = (portion){r->input, r->output, r->count};
    t->next = NULL;
    return transfer_send(t, r->count);
}

static hvd_status prepare(operation *op)
{
    return transfer_prepare(op, broadcast);
}

const collective collective_broadcast = TRANSFER_COLLECTIVE(prepare);
