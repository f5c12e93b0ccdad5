#include "src/dropin/inherit.h"

#include "src/settings/values.h"
#include "src/topology/node_map.h"
#include "src/transport/checked.h"

#include <stdlib.h>
#include <string.h>

enum { ENTRY = 11 }; /* any int that is not negative, padded with blanks */

void inherit_patience(settings *agreed)
{
    for (int row = 0; row < SETTINGS; row++)
        if (strcmp(setting_table[row].name, "HVD_TIMEOUT") == 0 &&
            agreed->values[row].rank == BY_DEFAULT)
            agreed->timeout = 0;
}

static hvd_status own_entry(const char *map, char entry[ENTRY + 1])
{
    int rank = 0, size = 0, count = 0;
    TRY_MPI(PMPI_Comm_rank(MPI_COMM_WORLD, &rank));
    TRY_MPI(PMPI_Comm_size(MPI_COMM_WORLD, &size));
    for (int node = 0; node_map_next(&map, &node); count++)
        if (count == rank)
            snprintf(entry, ENTRY + 1, "%-*d", ENTRY, node);
    if (count != size)
        return REFUSE("HVD_NODE_MAP needs one entry per rank of MPI_COMM_WORLD, so %d, but has %d",
                      size, count);
    return HVD_OK;
}

hvd_status inherit_node_map(MPI_Comm comm, const char *map, char **out)
{
    *out = NULL;
    if (!map || strcmp(map, NODE_PER_RANK) == 0)
        return HVD_OK;
    int size = 0;
    TRY_MPI(PMPI_Comm_size(comm, &size));
    char entry[ENTRY + 1] = "";
    char *list = calloc((size_t)size * ENTRY + 1, 1);
    hvd_status status = fail_together(
        comm, list ? own_entry(map, entry) : FAIL(HVD_ERR_MEMORY, "no memory for HVD_NODE_MAP"));
    if (status == HVD_OK)
        status = mpi_checked(PMPI_Allgather(entry, ENTRY, MPI_CHAR, list, ENTRY, MPI_CHAR, comm));
    if (status == HVD_OK)
        *out = list;
    else
        free(list);
    return status;
}
