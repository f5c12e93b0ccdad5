/* What hvd_stats reports of the calls. */
#ifndef OPS_STATISTICS_H
#define OPS_STATISTICS_H

#include "src/ops/operation.h"

/* Adds a call that `pipe` has run to the statistics of its communicator and of its name. */
void statistics_add(const operation *op, const pipeline *pipe, size_t fragment_bytes);

#endif
