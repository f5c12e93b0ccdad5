/* What the other collectives borrow from the allreduce. */
#ifndef OPS_ALLREDUCE_H
#define OPS_ALLREDUCE_H

#include "src/comm/comm.h"

reduction reduction_of(const request *r, int ranks);

/* Adds a call that `team` has run to the statistics of its communicator and its name. */
void operation_record(operation *op, const pipeline *team, size_t fragment_bytes);

#endif
