/* Where this rank runs: its node from MPI, and the hardware around it from hwloc. */
#ifndef TOPO_TOPOLOGY_H
#define TOPO_TOPOLOGY_H

#include "src/net/net.h"
#include "src/topo/layout.h"

#include <stdbool.h>

typedef struct topology {
    layout layout;             /* the real nodes, split as HVD_NODE_MAP says */
    bool crowded;              /* this machine's ranks outnumber the cores that they may use */
    struct hardware *hardware; /* private */
} topology;

/* Collective and blocking; fails on all ranks or none. `node_map` may be NULL. */
hvd_status topology_discover(net_comm comm, const char *node_map, topology *out);
/* Safe on a zeroed topology. */
void topology_free(topology *found);

/* How many threads this rank runs, if `wanted` are asked for; 0 asks for its share of its CPUs. */
int topology_threads(const topology *found, int wanted);

/* Which of `count` GPUs, given by PCI bus id ("0000:3b:00.0"), this rank should use; -1 if there
 * are none. Not collective, yet the ranks of a machine spread over its GPUs. */
int topology_nearest_gpu(topology *found, const char *const *bus_ids, int count);

/* The OS index of the NUMA domain that this rank is bound within, or -1. Not collective. */
int topology_numa_domain(topology *found);

#endif
