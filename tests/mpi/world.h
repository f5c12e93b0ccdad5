/* The ranks under test, and the suite's own talk among them, which never goes through Halved. */
#ifndef TESTS_MPI_WORLD_H
#define TESTS_MPI_WORLD_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

enum { MAX_RANKS = 64 };

extern struct world {
    MPI_Comm comm;
    int rank, size;
} world;

/* MPI_COMM_WORLD, unless a case says otherwise. */
void world_use(MPI_Comm comm);

static inline bool world_is_last(void)
{
    return world.rank == world.size - 1;
}

/* Collective. They yield while they wait, as ranks outnumber cores. */
void world_gather(const void *mine, void *all, size_t bytes_each);
long world_sum(long mine);
void world_barrier(void);

/* The same clock on all ranks of one machine. */
double time_now(void);
void pause_for(double seconds);

#endif
