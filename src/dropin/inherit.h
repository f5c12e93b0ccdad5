/* The settings that read differently in a program that was written for MPI alone. */
#ifndef DROPIN_INHERIT_H
#define DROPIN_INHERIT_H

#include "src/settings/settings.h"

/* MPI waits for ever, so unless HVD_TIMEOUT is stated these calls do too. */
void inherit_patience(settings *agreed);

/* A list in HVD_NODE_MAP is by rank in MPI_COMM_WORLD. This gives the list for the ranks of `comm`,
 * to be freed, or NULL if `map` is no list. Collective and blocking. */
hvd_status inherit_node_map(MPI_Comm comm, const char *map, char **out);

#endif
