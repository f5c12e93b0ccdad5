/* The arithmetic of one step: the kernels that make its messages and its results. */
#ifndef ENGINE_MERGE_H
#define ENGINE_MERGE_H

#include "src/engine/link.h"

/* After gather: queues what makes each node's contribution ready, with its state brought in. */
void merge_node_sum(piece *pieces, const step *s);

/* Queues the step's kernels. A message that the step lacks is NULL; `node` is this rank's. A
 * step that `adds_sent` gets that message as `outgoing`. */
void merge_step(const piece *pieces, const step *s, int node, const char *incoming, char *outgoing);

#endif
