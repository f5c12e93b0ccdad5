/* The reduce-scatter: the rows are divided evenly, and each rank gets the sum of its own. */
#include "src/ops/transfer.h"

static progress reducescatter(transfer *t)
{
    const request *r = &t->op->request;
    transfer_plan(t, r->count);
    transfer_lay_out(t, &schedule_reducescatter);
    for (int rank = 0; rank < t->ranks->size; rank++) {
        span rows = even_share(request_rows(r), rank, t->ranks->size);
        *transfer_portion(t, rank) =
            (portion){request_row_in(r, r->input, rows.first),
                      rank == t->ranks->rank ? r->output : NULL, rows.count * r->row_count};
    }
    t->next = NULL;
    return transfer_send(t, transfer_portion(t, 0)->count);
}

static hvd_status prepare(operation *op)
{
    return transfer_prepare(op, reducescatter);
}

const collective collective_reducescatter = TRANSFER_COLLECTIVE(prepare);
