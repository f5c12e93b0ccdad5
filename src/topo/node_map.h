/* HVD_NODE_MAP: the word "rank", or each rank's node as a list of numbers. */
#ifndef TOPO_NODE_MAP_H
#define TOPO_NODE_MAP_H

#include "src/topo/layout.h"

#include <stdbool.h>

#define NODE_PER_RANK "rank"

/* Reads a list's next number, with the comma or blanks after it, and moves `text` on. False at
 * the end of the list, or at anything that does not belong in one. */
bool node_map_next(const char **text, int *node);

/* The real nodes, as `ids` gives them to layout_make, split as `map` says. `map` may be NULL. */
hvd_status node_map_apply(layout *out, int rank, int size, const int *ids, const char *map);

#endif
