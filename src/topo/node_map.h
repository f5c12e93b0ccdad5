/* The nodes that HVD_NODE_MAP makes of the real ones. */
#ifndef TOPO_NODE_MAP_H
#define TOPO_NODE_MAP_H

#include "src/base/node_list.h"
#include "src/topo/layout.h"

/* The real nodes, as `ids` gives them to layout_make, split as `map` says. `map` may be NULL. */
hvd_status node_map_apply(layout *out, int rank, int size, const int *ids, const char *map);

#endif
