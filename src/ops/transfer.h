/* A transfer is a call in which each rank's share of the data has a place and a length of its own.
 * It is a chain of stages, each of which makes at most one pass for the engine.
 *
 * Rank (node n, local rank l) drives slice l on its node, so a share that is part n of slice l
 * starts or ends at its own rank, and crosses to each other node once. A flat transfer leaves the
 * nodes aside, and goes from rank to rank. */
#ifndef OPS_TRANSFER_H
#define OPS_TRANSFER_H

#include "src/comm/comm.h"

typedef struct transfer transfer;

/* Names the next stage, or none, and returns MOVED; or returns BLOCKED, and is called again. */
typedef progress transfer_stage(transfer *t);

/* It opens the operation's `more`. */
struct transfer {
    operation *op;
    const layout *ranks;
    transfer_stage *next;
    pipeline flat;
    const pipeline *team; /* that runs the portions: the engine's, or `flat` */
    portion *portions;
    struct seat *seats; /* of each rank in `team` */
    pass tails;
    size_t fragment_bytes;
};

/* The index-th of `ways` runs, of which the first are one longer if need be. */
static inline span even_share(size_t count, int index, int ways)
{
    size_t at = (size_t)index, each = count / (size_t)ways, longer = count % (size_t)ways;
    return (span){at * each + (at < longer ? at : longer), each + (at < longer)};
}

static inline progress transfer_go_to(transfer *t, transfer_stage *next)
{
    t->next = next;
    return MOVED;
}

/* Whether all earlier passes, and all local work, have ended on this rank. */
bool transfer_is_quiet(const transfer *t);

/* Why a transfer cannot use the codec, or NULL. */
const char *transfer_cannot_use(const codec_choice *wanted);

/* The parts of a collective. `more` must be zeroed but for what is the collective's own. */
hvd_status transfer_prepare(operation *op, transfer_stage *first);
void transfer_start(operation *op);
void transfer_succeed(operation *op);
void transfer_release(operation *op);

/* Lets the planner choose the codec, as for an allreduce of `count` elements. */
void transfer_plan(transfer *t, size_t count);

/* Empties the portions. Earlier passes over them must have ended. */
void transfer_lay_out(transfer *t, const schedule *how);
/* A rank's share, unless the schedule is alltoall's, whose portions are just its parts. */
portion *transfer_share(const transfer *t, int rank);

/* Deals the pass over the portions, which may set `next`. `longest` is the same on all ranks. */
progress transfer_deal(transfer *t, size_t longest);

/* Each deals an exact pass over a few values in host memory. */
progress transfer_agree(transfer *t, void *values, size_t count, hvd_type type, hvd_op op);
progress transfer_trade(transfer *t, const uint64_t *for_each, uint64_t *from_each);

#endif
