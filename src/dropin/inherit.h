/* The settings that read differently in a program that was written for MPI alone. */
#ifndef DROPIN_INHERIT_H
#define DROPIN_INHERIT_H

#include "src/config/time_limits.h"

#include <mpi.h>

/* Whether MPI_COMM_WORLD may be used. A program with sessions can sum before and after that. */
bool world_is_running(void);
/* Such a job has its parent's environment, which describes other ranks. */
bool job_was_spawned(void);

/* Adapts them. MPI waits for ever, so unless HVD_TIMEOUT is stated these calls do too. */
void inherit_settings(settings *agreed);
/* The limits in adapted settings, or by this process's own environment if those are NULL. */
time_limits inherit_time_limits(const settings *agreed);

/* A number that is equal on the ranks of a host just where HVD_NODE_MAP leaves them together. */
hvd_status inherit_own_node(const char *map, int *own);
/* A list in HVD_NODE_MAP is by rank in MPI_COMM_WORLD. This gives the list for the ranks of `comm`,
 * to be freed, or NULL if `map` is no list. Collective and blocking. */
hvd_status inherit_node_map(MPI_Comm comm, const char *map, char **out);

#endif
