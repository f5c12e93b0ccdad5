#include "src/topo/node_map.h"

#include "src/base/error.h"

#include <stdlib.h>
#include <string.h>

static hvd_status read_list(const char *map, int size, int *nodes)
{
    const char *rest = map;
    int count = 0;
    for (int node = 0; node_list_next(&rest, &node); count++)
        if (count < size)
            nodes[count] = node;
    if (*rest)
        return REFUSE("HVD_NODE_MAP is not a list of numbers: \"%s\"", map);
    if (count != size)
        return REFUSE("HVD_NODE_MAP needs one entry per rank, so %d, but has %d", size, count);
    return HVD_OK;
}

/* The ranks of a node share memory, so they must really be on one. */
static hvd_status check_only_splits(const layout *mapped, const int *ids)
{
    for (int node = 0; node < mapped->nodes; node++) {
        int lowest = mapped->ranks[mapped->first[node]];
        for (int i = mapped->first[node]; i < mapped->first[node + 1]; i++)
            if (ids[mapped->ranks[i]] != ids[lowest])
                return REFUSE("HVD_NODE_MAP joins ranks %d and %d, which run on different nodes; "
                              "it can only split real nodes",
                              lowest, mapped->ranks[i]);
    }
    return HVD_OK;
}

hvd_status node_map_apply(layout *out, int rank, int size, const int *ids, const char *map)
{
    if (!map || strcmp(map, NODE_PER_RANK) == 0)
        return layout_make(out, rank, size, map ? NULL : ids);

    *out = (layout){0};
    int *nodes = calloc((size_t)size, sizeof *nodes);
    if (!nodes)
        return FAIL(HVD_ERR_MEMORY, "no memory for HVD_NODE_MAP");
    hvd_status status = read_list(map, size, nodes);
    if (status == HVD_OK)
        status = layout_make(out, rank, size, nodes);
    if (status == HVD_OK)
        status = check_only_splits(out, ids);
    if (status != HVD_OK)
        layout_free(out);
    free(nodes);
    return status;
}
