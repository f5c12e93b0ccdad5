/* What the other collectives borrow from the allreduce. */
#ifndef API_ALLREDUCE_H
#define API_ALLREDUCE_H

#include "src/api/context.h"

reduction reduction_of(const request *r, int ranks);

/* Adds a call that `team` has run to the statistics of its context and its name. */
void operation_record(operation *op, const crew *team, size_t fragment_bytes);

#endif
