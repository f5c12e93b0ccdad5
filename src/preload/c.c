/* The C binding, which mpi4py and all of MPICH's Fortran bindings call too. This file does without
 * mpi.h, whose handles may not be the program's. */
#include "src/preload/preload.h"

#include <stddef.h>

typedef int init_call(int *argc, char ***argv);
typedef int init_thread_call(int *argc, char ***argv, int required, int *provided);
typedef int allreduce_call(const void *sendbuf, void *recvbuf, int count, handle datatype,
                           handle op, handle comm);
typedef int iallreduce_call(const void *sendbuf, void *recvbuf, int count, handle datatype,
                            handle op, handle comm, void *request);

EXPORTED init_call MPI_Init;
EXPORTED init_thread_call MPI_Init_thread;
EXPORTED allreduce_call MPI_Allreduce;
EXPORTED iallreduce_call MPI_Iallreduce;

int MPI_Init(int *argc, char ***argv)
{
    static route known;
    int code = ((init_call *)route_to(&known, NULL, __func__))(argc, argv);
    return code ? code : prepare_world();
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    static route known;
    int code =
        ((init_thread_call *)route_to(&known, NULL, __func__))(argc, argv, required, provided);
    return code ? code : prepare_world();
}

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, handle datatype, handle op,
                  handle comm)
{
    static route known;
    return ((allreduce_call *)route_to(&known, "hvd_mpi_allreduce", __func__))(
        sendbuf, recvbuf, count, datatype, op, comm);
}

int MPI_Iallreduce(const void *sendbuf, void *recvbuf, int count, handle datatype, handle op,
                   handle comm, void *request)
{
    static route known;
    return ((iallreduce_call *)route_to(&known, "hvd_mpi_iallreduce", __func__))(
        sendbuf, recvbuf, count, datatype, op, comm, request);
}

#ifdef HAVE_LARGE_COUNTS

typedef int allreduce_c_call(const void *sendbuf, void *recvbuf, int64_t count, handle datatype,
                             handle op, handle comm);
typedef int iallreduce_c_call(const void *sendbuf, void *recvbuf, int64_t count, handle datatype,
                              handle op, handle comm, void *request);

EXPORTED allreduce_c_call MPI_Allreduce_c;
EXPORTED iallreduce_c_call MPI_Iallreduce_c;

int MPI_Allreduce_c(const void *sendbuf, void *recvbuf, int64_t count, handle datatype, handle op,
                    handle comm)
{
    static route known;
    return ((allreduce_c_call *)route_to(&known, "hvd_mpi_allreduce_c", __func__))(
        sendbuf, recvbuf, count, datatype, op, comm);
}

int MPI_Iallreduce_c(const void *sendbuf, void *recvbuf, int64_t count, handle datatype, handle op,
                     handle comm, void *request)
{
    static route known;
    return ((iallreduce_c_call *)route_to(&known, "hvd_mpi_iallreduce_c", __func__))(
        sendbuf, recvbuf, count, datatype, op, comm, request);
}

#endif
