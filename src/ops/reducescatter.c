/* The reduce-scatter: the rows are divided, and each rank gets the sum of its own. */
#include "src/ops/transfer.h"

static progress reducescatter(transfer *t)
{
    const request *r = &t->op->request;
    transfer_plan(t, r->count);
    transfer_lay_out(t, &schedule_reducescatter);
    size_t first = 0, longest = 0;
    for (int rank = 0; rank < t->ranks->size; rank++) {
        size_t rows =
            r->shares ? r->shares[rank] : even_share(request_rows(r), rank, t->ranks->size).count;
        *transfer_portion(t, rank) =
            (portion){request_row_in(r, r->input, first), rank == t->ranks->rank ? r->output : NULL,
                      rows * r->row_count};
        first += rows;
        longest = rows > longest ? rows : longest;
    }
    t->next = NULL;
    return transfer_send(t, longest * r->row_count);
}

static hvd_status prepare(operation *op)
{
    return transfer_prepare(op, reducescatter);
}

const collective collective_reducescatter = TRANSFER_COLLECTIVE(prepare);
