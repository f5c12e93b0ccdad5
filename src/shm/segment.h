/* Memory that all ranks of a node map. */
#ifndef SHM_SEGMENT_H
#define SHM_SEGMENT_H

#include <hvd.h>
#include <mpi.h>
#include <stdbool.h>

typedef struct segment {
    char *memory; /* NULL if it could not be had */
    size_t bytes;
    int file;
} segment;

/* Collective over `node`, and blocking. Fails only if MPI does. No name is left behind. */
hvd_status segment_map(segment *s, MPI_Comm node, size_t bytes);
/* Backs a range with pages near this rank, now: touching it later in a full /dev/shm would kill
 * the process. */
bool segment_reserve(const segment *s, size_t offset, size_t bytes);
/* Safe on a zeroed segment. */
void segment_unmap(segment *s);

#endif
