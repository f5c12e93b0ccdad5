/* Who is in one of the program's communicators. Nothing here involves another rank. */
#ifndef DROPIN_MEMBERS_H
#define DROPIN_MEMBERS_H

#include <mpi.h>
#include <stdbool.h>

/* Whether all ranks of an intracommunicator are in `group`, and in MPI_COMM_WORLD. */
bool members_are_in(MPI_Comm comm, MPI_Group group);
bool members_are_in_world(MPI_Comm comm);

/* These give a part of a communicator's group, or MPI_GROUP_NULL on failure: the listed ranks of
 * `comm`, and all ranks of `comm` within `world`, which is a copy of MPI_COMM_WORLD. */
MPI_Group members_from_list(MPI_Comm comm, const int *ranks, int count);
MPI_Group members_within(MPI_Comm comm, MPI_Comm world);

#endif
