/* The Fortran bindings, where they go around the C one. Those of `use mpi_f08` take the same
 * arguments as the others, but for an `ierror` that may be NULL. */
#include "src/preload/preload.h"

#include <mpi.h>
#include <stddef.h>

static void give(MPI_Fint *ierror, int code)
{
    if (ierror)
        *ierror = code;
}

/* ---- Starting ------------------------------------------------------------------------------ */

typedef void init_call(MPI_Fint *ierror);
typedef void init_thread_call(MPI_Fint *required, MPI_Fint *provided, MPI_Fint *ierror);

#define INIT(name)                                              \
    EXPORTED init_call name;                                    \
    void name(MPI_Fint *ierror)                                 \
    {                                                           \
        static route known;                                     \
        MPI_Fint code = MPI_ERR_OTHER;                          \
        ((init_call *)route_to(&known, NULL, __func__))(&code); \
        give(ierror, code ? code : prepare_world());            \
    }

#define INIT_THREAD(name)                                                                  \
    EXPORTED init_thread_call name;                                                        \
    void name(MPI_Fint *required, MPI_Fint *provided, MPI_Fint *ierror)                    \
    {                                                                                      \
        static route known;                                                                \
        MPI_Fint code = MPI_ERR_OTHER;                                                     \
        ((init_thread_call *)route_to(&known, NULL, __func__))(required, provided, &code); \
        give(ierror, code ? code : prepare_world());                                       \
    }

EACH_SPELLING(INIT, mpi_init, MPI_INIT)
EACH_SPELLING(INIT_THREAD, mpi_init_thread, MPI_INIT_THREAD)

/* ---- Reducing ------------------------------------------------------------------------------ */

/* MPI's binding converts the arguments and calls the C one, in Open MPI under its PMPI_ name. */
#define INTERCEPT(name, parameters, arguments)                             \
    EXPORTED void name(parameters);                                        \
    void name(parameters)                                                  \
    {                                                                      \
        static route known;                                                \
        const void *outer = intercepted;                                   \
        intercepted = recvbuf;                                             \
        ((__typeof__(name) *)route_to(&known, NULL, __func__))(arguments); \
        intercepted = outer;                                               \
    }

#define COMMON \
    void *sendbuf, void *recvbuf, MPI_Fint *count, MPI_Fint *datatype, MPI_Fint *op, MPI_Fint *comm
#define BLOCKING COMMON, MPI_Fint *ierror
#define NON_BLOCKING COMMON, MPI_Fint *request, MPI_Fint *ierror
#define AS_THEY_CAME sendbuf, recvbuf, count, datatype, op, comm, ierror
#define WITH_REQUEST sendbuf, recvbuf, count, datatype, op, comm, request, ierror
#define ALLREDUCE(name) INTERCEPT(name, BLOCKING, AS_THEY_CAME)
#define IALLREDUCE(name) INTERCEPT(name, NON_BLOCKING, WITH_REQUEST)

EACH_SPELLING(ALLREDUCE, mpi_allreduce, MPI_ALLREDUCE)
EACH_SPELLING(IALLREDUCE, mpi_iallreduce, MPI_IALLREDUCE)
