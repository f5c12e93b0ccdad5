/* A transfer is what the collectives other than the allreduce are built on. In it each rank's
 * portion of the data has a place and a length of its own. It is a chain of stages, each of which
 * makes at most one pass for the engine.
 *
 * Local rank l of node n leads slice l on its node. So a portion that is part n of slice l starts
 * or ends at its own rank, and crosses to each other node once. A flat transfer ignores the nodes,
 * and goes from rank to rank. */
#ifndef OPS_TRANSFER_H
#define OPS_TRANSFER_H

#include "src/ops/operation.h"

typedef struct transfer transfer;

/* Names the next stage, or none, and returns MOVED; or returns BLOCKED, and is called again. */
typedef progress transfer_stage(transfer *t);

/* It is the first member of the request's `extra`. */
struct transfer {
    operation *op;
    const layout *ranks;
    transfer_stage *next;

    pipeline flat;
    const pipeline *pipe; /* that runs the portions: the communicator's, or `flat` */
    portion *portions;
    struct position *positions; /* of each rank in `pipe` */
    pass tails;
    size_t fragment_bytes;
};

/* The index-th of `ways` runs, of which the first are one longer if need be. */
static inline span even_share(size_t count, int index, int ways)
{
    size_t at = (size_t)index, each = count / (size_t)ways, longer = count % (size_t)ways;
    return (span){at * each + (at < longer ? at : longer), each + (at < longer)};
}

/* The rows of a reduce-scatter that a rank gets. */
static inline span transfer_share(const request *r, int rank, int ranks)
{
    if (!r->shares)
        return even_share(request_rows(r), rank, ranks);
    span own = {0, r->shares[rank]};
    while (rank--)
        own.first += r->shares[rank];
    return own;
}

/* ---- The functions of a collective --------------------------------------------------------- */

/* The request's `extra` may be NULL. Otherwise the transfer in it must be zeroed. */
hvd_status transfer_prepare(operation *op, transfer_stage *first);
void transfer_start(operation *op);
void transfer_record(operation *op);
void transfer_release(operation *op);

#define TRANSFER_COLLECTIVE(prepare)                                     \
    {                                                                    \
        prepare, NULL, transfer_start, transfer_record, transfer_release \
    }

/* ---- For the stages ------------------------------------------------------------------------ */

static inline progress transfer_go_to(transfer *t, transfer_stage *next)
{
    t->next = next;
    return MOVED;
}

/* Whether all earlier passes, and all local work, have ended on this rank. */
bool transfer_is_idle(const transfer *t);

/* Chooses the codec, as for an allreduce of `count` elements. */
void transfer_plan(transfer *t, size_t count);
/* Empties the portions. Earlier passes over them must have ended. */
void transfer_lay_out(transfer *t, const schedule *how);
/* A rank's portion. This is not for alltoall's schedule, whose portions are just its parts. */
portion *transfer_portion(const transfer *t, int rank);
/* Makes the pass over the portions, which may set `next`. `longest` is the same on all ranks. */
progress transfer_send(transfer *t, size_t longest);

/* Each makes an exact pass over a few values in host memory. */
progress transfer_allreduce(transfer *t, void *values, size_t count, hvd_type type, hvd_op op);
progress transfer_alltoall(transfer *t, const uint64_t *for_each, uint64_t *from_each);

#endif
