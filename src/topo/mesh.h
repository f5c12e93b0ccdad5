/* Lays the ranks out as the lines of a mesh, so that as many lines as can be lie within one NUMA
 * domain, and within one node. */
#ifndef TOPO_MESH_H
#define TOPO_MESH_H

#include "src/topo/layout.h"

/* Line i is ranks[i * length] .. ranks[(i + 1) * length - 1], where `length` divides the layout's
 * size. Each line ascends, and so do their first ranks. Ranks of one node with equal `domains`
 * share one. A pure function: it does not matter whose layout this is. */
hvd_status mesh_place(const layout *l, const int *domains, int length, int *ranks);

#endif
