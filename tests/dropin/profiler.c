/* A profiler that a program links: it counts the allreduces, and makes one of its own for each. */
#include <mpi.h>
#include <stdio.h>

#define EXPORTED __attribute__((visibility("default")))

static int seen;

static void count_call(MPI_Comm comm)
{
    int calls = seen + 1;
    PMPI_Allreduce(&calls, &seen, 1, MPI_INT, MPI_MIN, comm);
}

EXPORTED int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
                           MPI_Op op, MPI_Comm comm)
{
    count_call(comm);
    return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

EXPORTED int MPI_Iallreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
                            MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    seen++;
    return PMPI_Iallreduce(sendbuf, recvbuf, count, datatype, op, comm, request);
}

EXPORTED int MPI_Finalize(void)
{
    printf("the profiler saw %d calls\n", seen);
    return PMPI_Finalize();
}
