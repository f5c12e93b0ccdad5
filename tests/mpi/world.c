#include "tests/mpi/world.h"

#include <sched.h>
#include <stdio.h>
#include <time.h>

struct world world;

void world_use(MPI_Comm comm)
{
    world.comm = comm;
    MPI_Comm_rank(comm, &world.rank);
    MPI_Comm_size(comm, &world.size);
    if (world.size > MAX_RANKS) {
        fprintf(stderr, "the suite takes at most %d ranks\n", MAX_RANKS);
        MPI_Abort(comm, 2);
    }
}

void world_gather(const void *mine, void *all, size_t bytes_each)
{
    MPI_Request request;
    MPI_Iallgather(mine, (int)bytes_each, MPI_BYTE, all, (int)bytes_each, MPI_BYTE, world.comm,
                   &request);
    int done;
    while (MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done)
        sched_yield();
}

long world_sum(long mine)
{
    long all[MAX_RANKS], sum = 0;
    world_gather(&mine, all, sizeof mine);
    for (int rank = 0; rank < world.size; rank++)
        sum += all[rank];
    return sum;
}

void world_barrier(void)
{
    world_sum(0);
}

void pause_for(double seconds)
{
    time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
}

double time_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
