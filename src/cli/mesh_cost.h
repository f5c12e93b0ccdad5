/* What the allreduces of one transformer layer's forward pass cost on each mesh. */
#ifndef CLI_MESH_COST_H
#define CLI_MESH_COST_H

#include "collectives/cost.h"

#include <hvd.h>

/* Each mesh is laid out rank by rank, which limits the ranks. There is a mesh for each divisor of
 * their number, and no number up to 65536 has more than 120 divisors. */
enum { MESH_MAX_RANKS = 1 << 16, MAX_MESHES = 120, MESH_AXES = 2 };

typedef struct layer {
    size_t hidden, tokens, value_bytes;
    const cost_codec *codec; /* that its calls permit, or NULL */
} layer;

typedef struct axis_cost {
    int nodes;      /* of its most spread out set */
    size_t values;  /* that a rank hands in */
    double seconds; /* with all its sets at work at once */
    bool coded;     /* the codec pays for some of its calls */
} axis_cost;

typedef struct mesh_cost {
    int rows, columns;
    hvd_mesh_axis busier; /* the better argument for hvd_mesh */
    axis_cost axes[MESH_AXES];
    double seconds;
} mesh_cost;

/* Gives one for each factorisation of the cluster's ranks, the fastest first. */
hvd_status mesh_rank_all(const cost_cluster *cluster, const cost_engine *engine, const layer *work,
                         mesh_cost ranking[MAX_MESHES], int *count);

#endif
