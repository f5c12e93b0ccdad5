#include "src/dropin/inherit.h"

#include "src/net/bootstrap.h"
#include "src/net/native.h"
#include "src/topo/node_map.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ENTRY = 11 }; /* any int that is not negative, padded with blanks */

bool world_is_running(void)
{
    int initialized = 0, finalized = 0;
    PMPI_Initialized(&initialized);
    PMPI_Finalized(&finalized);
    return initialized && !finalized;
}

bool job_was_spawned(void)
{
    static atomic_bool spawned; /* MPI forgets the parent once the program disconnects from it */
    MPI_Comm parent = MPI_COMM_NULL;
    if (PMPI_Comm_get_parent(&parent) == MPI_SUCCESS && parent != MPI_COMM_NULL)
        spawned = true;
    return spawned;
}

static bool is_list(const char *map)
{
    return map && strcmp(map, NODE_PER_RANK) != 0;
}

void inherit_settings(settings *agreed)
{
    if (!settings_state_timeout(agreed))
        agreed->timeout = 0;
    if (is_list(agreed->node_map) && job_was_spawned())
        agreed->node_map = NULL;
    agreed->stateless = true; /* the calls that go to MPI would miss the state */
}

time_limits inherit_time_limits(const settings *agreed)
{
    if (agreed)
        return settings_time_limits(agreed);
    bool stated = false;
    time_limits own = settings_own_time_limits(&stated);
    return (time_limits){own.warning, stated ? own.timeout : 0};
}

hvd_status inherit_own_node(const char *map, int *own)
{
    int rank = 0, size = 0, count = 0;
    TRY_MPI(PMPI_Comm_rank(MPI_COMM_WORLD, &rank));
    TRY_MPI(PMPI_Comm_size(MPI_COMM_WORLD, &size));
    *own = map ? rank : 0;
    if (!is_list(map))
        return HVD_OK;
    for (int node = 0; node_list_next(&map, &node); count++)
        if (count == rank)
            *own = node;
    if (count != size)
        return REFUSE("HVD_NODE_MAP needs one entry per rank of MPI_COMM_WORLD, so %d, but has %d",
                      size, count);
    return HVD_OK;
}

hvd_status inherit_node_map(MPI_Comm comm, const char *map, char **out)
{
    *out = NULL;
    if (!is_list(map))
        return HVD_OK;
    int size = 0, node = 0;
    TRY_MPI(PMPI_Comm_size(comm, &size));
    TRY(inherit_own_node(map, &node));
    char entry[ENTRY + 1] = "";
    snprintf(entry, sizeof entry, "%-*d", ENTRY, node);
    char *list = calloc((size_t)size * ENTRY + 1, 1);
    hvd_status status = fail_together(
        net_comm_of(comm), list ? HVD_OK : FAIL(HVD_ERR_MEMORY, "no memory for HVD_NODE_MAP"));
    if (status == HVD_OK)
        status = mpi_checked(PMPI_Allgather(entry, ENTRY, MPI_CHAR, list, ENTRY, MPI_CHAR, comm));
    if (status == HVD_OK)
        *out = list;
    else
        free(list);
    return status;
}
