/* Which ranks share a node. Nodes are numbered by their lowest rank, and a node's ranks in
 * rank order. */
#ifndef TOPO_LAYOUT_H
#define TOPO_LAYOUT_H

#include <hvd.h>

typedef struct layout {
    int rank, size;
    int node, nodes;
    int local_rank, local_size;
    int cross_rank, cross_size; /* among the ranks that have this local rank, in node order */
    int fullest;                /* the largest local size of any node */
    int *first;                 /* node n's ranks are ranks[first[n]] .. ranks[first[n + 1] - 1] */
    int *ranks;
} layout;

/* Ranks with equal `ids` share a node; NULL gives each rank a node of its own. */
hvd_status layout_make(layout *out, int rank, int size, const int *ids);
/* Safe on a zeroed layout. */
void layout_free(layout *made);

/* The rank that leads `slice` on `node`. */
static inline int layout_leader(const layout *l, int node, int slice)
{
    return l->ranks[l->first[node] + slice % (l->first[node + 1] - l->first[node])];
}

#endif
