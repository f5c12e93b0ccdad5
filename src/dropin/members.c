/* A communicator may come from a session. MPICH refuses to combine its group with the world's, as
 * in a difference, but translates ranks between the two. */
#include "src/dropin/members.h"

#include <stdlib.h>

enum { AT_ONCE = 256 };

/* Finds each rank of `comm` in `group`. `ranks` may be NULL. */
static bool translate(MPI_Comm comm, MPI_Group group, int *ranks)
{
    MPI_Group own = MPI_GROUP_NULL;
    int size = 0, room = 0;
    if (PMPI_Comm_size(comm, &size) || PMPI_Group_size(group, &room) || size > room ||
        PMPI_Comm_group(comm, &own))
        return false;
    bool found = true;
    for (int first = 0; found && first < size; first += AT_ONCE) {
        int count = size - first < AT_ONCE ? size - first : AT_ONCE, from[AT_ONCE], spare[AT_ONCE];
        int *to = ranks ? ranks + first : spare;
        for (int i = 0; i < count; i++)
            from[i] = first + i;
        found = PMPI_Group_translate_ranks(own, count, from, group, to) == MPI_SUCCESS;
        for (int i = 0; found && i < count; i++)
            found = to[i] != MPI_UNDEFINED;
    }
    PMPI_Group_free(&own);
    return found;
}

static bool translate_to_world(MPI_Comm comm, int *ranks)
{
    MPI_Group world = MPI_GROUP_NULL;
    if (PMPI_Comm_group(MPI_COMM_WORLD, &world) != MPI_SUCCESS)
        return false;
    bool found = translate(comm, world, ranks);
    PMPI_Group_free(&world);
    return found;
}

bool members_are_in(MPI_Comm comm, MPI_Group group)
{
    return translate(comm, group, NULL);
}

bool members_are_in_world(MPI_Comm comm)
{
    return comm == MPI_COMM_WORLD || translate_to_world(comm, NULL);
}

MPI_Group members_from_list(MPI_Comm comm, const int *ranks, int count)
{
    MPI_Group all = MPI_GROUP_NULL, made = MPI_GROUP_NULL;
    if (PMPI_Comm_group(comm, &all) != MPI_SUCCESS)
        return MPI_GROUP_NULL;
    int code = PMPI_Group_incl(all, count, ranks, &made);
    PMPI_Group_free(&all);
    return code == MPI_SUCCESS ? made : MPI_GROUP_NULL;
}

MPI_Group members_within(MPI_Comm comm, MPI_Comm world)
{
    int size = 1;
    PMPI_Comm_size(comm, &size);
    int *ranks = calloc((size_t)size, sizeof *ranks);
    MPI_Group made = ranks && translate_to_world(comm, ranks)
                         ? members_from_list(world, ranks, size)
                         : MPI_GROUP_NULL;
    free(ranks);
    return made;
}
