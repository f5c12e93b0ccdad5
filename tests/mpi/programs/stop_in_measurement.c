/* Preloaded to stop rank 1 at its first message of the size that a measurement sends. */
#include "src/tuner/profile.h"

#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>

__attribute__((visibility("default"))) int PMPI_Isend(const void *buf, int count,
                                                      MPI_Datatype datatype, int dest, int tag,
                                                      MPI_Comm comm, MPI_Request *request)
{
    int rank = 0;
    PMPI_Comm_rank(comm, &rank);
    if (count == LARGEST_EAGER && rank == 1)
        raise(SIGSTOP);
    __typeof__(PMPI_Isend) *real = (__typeof__(real))dlsym(RTLD_NEXT, "PMPI_Isend");
    return real(buf, count, datatype, dest, tag, comm, request);
}
