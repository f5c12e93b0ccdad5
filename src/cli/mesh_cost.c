/* The ranks are placed as hvd_mesh would. An axis then costs what its most spread out set does, as
 * a small cluster of its own that has a share of the real one's links and cores. */
#include "src/cli/mesh_cost.h"

#include "src/base/error.h"
#include "src/topo/mesh.h"

#include <stdlib.h>
#include <string.h>

enum { CALLS = 2 };

/* Each call's values for a token, in units of the hidden size. Rows sum the attention's queries,
 * keys and values, and the feed-forward block's inner layer; columns sum the output of each. */
static const size_t call_widths[MESH_AXES][CALLS] = {
    [HVD_MESH_ROWS] = {3, 4}, [HVD_MESH_COLUMNS] = {1, 1}};

/* Walking the schedules takes most of the time, and many sets span equally many nodes. */
typedef struct walked {
    int count;
    workload for_nodes[MAX_MESHES * MESH_AXES * MESH_AXES][WORKLOADS];
} walked;

typedef struct mesh_model {
    const cost_cluster *cluster;
    const cost_engine *engine;
    const layer *work;
    walked *walked;
    layout layout;
    /* One for each rank. Domains are numbered through all nodes. */
    int *node_of, *domain_of, *placed;
    int *node_met, *domain_met; /* which count of places_of last met each one */
    int *leaving;               /* for each node, the sets that cross its link */
} mesh_model;

enum { TABLES = 6 };

/* Member i of set s is placed[s * apart + i * stride]. */
typedef struct sets {
    int count, members, apart, stride;
} sets;

typedef struct spread {
    int nodes, domains; /* of the set that has the most */
    int crossing;       /* sets that use the network */
    int max_leaving;    /* those of them that share one node's link */
} spread;

/* Counts the places that a set's members have, and adds 1 to the `tally` of each unless NULL. */
static int places_of(const mesh_model *s, sets all, int set, const int *place_of, int *met,
                     int *tally)
{
    int places = 0, mark = 2 * set + 1 + (tally != NULL);
    for (int i = 0; i < all.members; i++) {
        int place = place_of[s->placed[set * all.apart + i * all.stride]];
        if (met[place] == mark)
            continue;
        met[place] = mark;
        places++;
        if (tally)
            tally[place]++;
    }
    return places;
}

static spread spread_of(const mesh_model *s, sets all)
{
    size_t bytes = (size_t)s->layout.size * sizeof(int);
    memset(s->node_met, 0, bytes);
    memset(s->domain_met, 0, bytes);
    memset(s->leaving, 0, bytes);
    spread found = {.nodes = 1, .domains = 1};
    for (int set = 0; set < all.count; set++) {
        int nodes = places_of(s, all, set, s->node_of, s->node_met, NULL);
        int domains = places_of(s, all, set, s->domain_of, s->domain_met, NULL);
        if (nodes > found.nodes || (nodes == found.nodes && domains > found.domains)) {
            found.nodes = nodes;
            found.domains = domains;
        }
        if (nodes > 1) {
            found.crossing++;
            places_of(s, all, set, s->node_of, s->node_met, s->leaving);
        }
    }
    for (int node = 0; node < s->layout.nodes; node++)
        if (s->leaving[node] > found.max_leaving)
            found.max_leaving = s->leaving[node];
    return found;
}

static cost_cluster share_of(const cost_cluster *whole, int members, spread at)
{
    cost_cluster part = *whole;
    part.nodes = at.nodes;
    part.ranks = (members + at.nodes - 1) / at.nodes;
    part.domains = (at.domains + at.nodes - 1) / at.nodes;
    double of_node = (double)part.ranks / whole->ranks;
    part.cores *= of_node;
    part.node.shared *= of_node;
    part.numa.shared *= of_node * whole->domains / part.domains;
    if (at.crossing > 0) {
        part.network.bandwidth /= at.max_leaving;
        part.network.shared /= at.crossing;
    }
    return part;
}

/* NULL if memory is short. */
static const workload *workloads_for(walked *known, int nodes)
{
    for (int i = 0; i < known->count; i++)
        if (known->for_nodes[i]->size == nodes)
            return known->for_nodes[i];
    workload *added = known->for_nodes[known->count++];
    return workload_count_all(nodes, added) ? added : NULL;
}

static hvd_status cost_axis(const mesh_model *s, hvd_mesh_axis axis, sets all, axis_cost *out)
{
    *out = (axis_cost){.nodes = 1};
    if (all.members == 1)
        return HVD_OK;
    cost_cluster part = share_of(s->cluster, all.members, spread_of(s, all));
    out->nodes = part.nodes;

    const workload *counts = workloads_for(s->walked, part.nodes);
    if (!counts)
        return FAIL(HVD_ERR_MEMORY, "no memory to model %d nodes", part.nodes);

    for (int i = 0; i < CALLS; i++) {
        size_t among = (size_t)all.count;
        size_t width = (call_widths[axis][i] * s->work->hidden + among - 1) / among;
        cost_call call = {&part, s->engine, width * s->work->tokens, s->work->value_bytes,
                          sizeof(float)};
        cost best = cost_choose(&call, s->work->codec, counts, WORKLOADS);
        out->values += call.count;
        out->seconds += best.seconds;
        out->coded |= best.choice.codec != NULL;
    }
    return HVD_OK;
}

static hvd_status cost_mesh(const mesh_model *s, int rows, hvd_mesh_axis busier, mesh_cost *out)
{
    *out = (mesh_cost){.rows = rows, .columns = s->layout.size / rows, .busier = busier};
    int length = busier == HVD_MESH_ROWS ? out->columns : rows, lines = s->layout.size / length;
    TRY(mesh_place(&s->layout, s->domain_of, length, s->placed));
    const sets along = {lines, length, length, 1}, across = {length, lines, 1, length};
    for (hvd_mesh_axis axis = HVD_MESH_ROWS; axis <= HVD_MESH_COLUMNS; axis++) {
        TRY(cost_axis(s, axis, axis == busier ? along : across, &out->axes[axis]));
        out->seconds += out->axes[axis].seconds;
    }
    return HVD_OK;
}

static int faster_first(const void *left, const void *right)
{
    const mesh_cost *a = left, *b = right;
    return a->seconds != b->seconds ? (a->seconds < b->seconds ? -1 : 1) : a->rows - b->rows;
}

static hvd_status cost_all(const mesh_model *s, mesh_cost *ranking, int *count)
{
    *count = 0;
    for (int rows = 1; rows <= s->layout.size; rows++) {
        if (s->layout.size % rows != 0)
            continue;
        mesh_cost by_rows, by_columns;
        TRY(cost_mesh(s, rows, HVD_MESH_ROWS, &by_rows));
        TRY(cost_mesh(s, rows, HVD_MESH_COLUMNS, &by_columns));
        bool columns_win = by_columns.seconds < by_rows.seconds || by_rows.columns == 1;
        ranking[(*count)++] = columns_win ? by_columns : by_rows;
    }
    qsort(ranking, (size_t)*count, sizeof *ranking, faster_first);
    return HVD_OK;
}

hvd_status mesh_rank_all(const cost_cluster *cluster, const cost_engine *engine, const layer *work,
                         mesh_cost ranking[MAX_MESHES], int *count)
{
    long long ranks = (long long)cluster->nodes * cluster->ranks;
    if (ranks > MESH_MAX_RANKS)
        return REFUSE("meshes are ranked for up to %d ranks, not %lld", MESH_MAX_RANKS, ranks);
    int *room = calloc((size_t)ranks, TABLES * sizeof *room);
    walked *known = calloc(1, sizeof *known);
    if (!room || !known) {
        free(room);
        free(known);
        return FAIL(HVD_ERR_MEMORY, "no memory for a mesh of %lld ranks", ranks);
    }
    mesh_model s = {cluster, engine, work, known, .node_of = room};
    s.domain_of = s.node_of + ranks;
    s.placed = s.domain_of + ranks;
    s.node_met = s.placed + ranks;
    s.domain_met = s.node_met + ranks;
    s.leaving = s.domain_met + ranks;
    int domains = cluster->domains < cluster->ranks ? cluster->domains : cluster->ranks;
    for (int rank = 0; rank < ranks; rank++) {
        s.node_of[rank] = rank / cluster->ranks;
        s.domain_of[rank] = (int)((long long)rank * domains / cluster->ranks);
    }
    hvd_status status = layout_make(&s.layout, 0, (int)ranks, s.node_of);
    if (status == HVD_OK)
        status = cost_all(&s, ranking, count);
    layout_free(&s.layout);
    free(room);
    free(known);
    return status;
}
