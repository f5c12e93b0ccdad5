/* The Fortran bindings, where they go around the C one. Those of `use mpi_f08` take the same
 * arguments as the others, but for an `ierror` that may be NULL. */
#include "src/preload/preload.h"

#include <dlfcn.h>
#include <hvd_mpi.h>
#include <pthread.h>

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

/* ---- Reducing. MPICH's bindings call the C one, and so must not be counted here too. -------- */

#ifdef OPEN_MPI

static struct {
    __typeof__(hvd_mpi_allreduce) *allreduce; /* NULL where Halved cannot be used */
    __typeof__(hvd_mpi_iallreduce) *iallreduce;
    __typeof__(PMPI_Type_f2c) *datatype;
    __typeof__(PMPI_Op_f2c) *op;
    __typeof__(PMPI_Comm_f2c) *comm;
    __typeof__(PMPI_Request_c2f) *request;
    void *in_place, *bottom;
} in_c;

/* Fortran's MPI_IN_PLACE and MPI_BOTTOM are common blocks, and the program's own copy wins. */
static void *common_block(const char *const spellings[4])
{
    void *found = NULL;
    for (int i = 0; i < 4 && !found; i++)
        if (!(found = dlsym(RTLD_DEFAULT, spellings[i])))
            found = programs_symbol(spellings[i]);
    return found;
}

static void look_up(void)
{
    in_c.allreduce = halveds_symbol("hvd_mpi_allreduce");
    in_c.iallreduce = halveds_symbol("hvd_mpi_iallreduce");
    in_c.datatype = programs_symbol("PMPI_Type_f2c");
    in_c.op = programs_symbol("PMPI_Op_f2c");
    in_c.comm = programs_symbol("PMPI_Comm_f2c");
    in_c.request = programs_symbol("PMPI_Request_c2f");
    in_c.in_place =
        common_block((const char *[]){"mpi_fortran_in_place_", "mpi_fortran_in_place",
                                      "mpi_fortran_in_place__", "MPI_FORTRAN_IN_PLACE"});
    in_c.bottom = common_block((const char *[]){"mpi_fortran_bottom_", "mpi_fortran_bottom",
                                                "mpi_fortran_bottom__", "MPI_FORTRAN_BOTTOM"});
}

static bool have_halved(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, look_up);
    return in_c.allreduce;
}

static void *buffer(void *fortrans)
{
    if (fortrans == in_c.bottom)
        return MPI_BOTTOM;
    return fortrans == in_c.in_place ? MPI_IN_PLACE : fortrans;
}

#define PARAMETERS \
    void *sendbuf, void *recvbuf, MPI_Fint *count, MPI_Fint *datatype, MPI_Fint *op, MPI_Fint *comm
#define AS_THEY_CAME sendbuf, recvbuf, count, datatype, op, comm
#define CONVERTED                                                                     \
    buffer(sendbuf), buffer(recvbuf), *count, in_c.datatype(*datatype), in_c.op(*op), \
        in_c.comm(*comm)

typedef void allreduce_call(PARAMETERS, MPI_Fint *ierror);
typedef void iallreduce_call(PARAMETERS, MPI_Fint *request, MPI_Fint *ierror);

static void allreduce(route *known, const char *name, PARAMETERS, MPI_Fint *ierror)
{
    if (have_halved())
        give(ierror, in_c.allreduce(CONVERTED));
    else
        ((allreduce_call *)route_to(known, NULL, name))(AS_THEY_CAME, ierror);
}

static void iallreduce(route *known, const char *name, PARAMETERS, MPI_Fint *request,
                       MPI_Fint *ierror)
{
    if (!have_halved()) {
        ((iallreduce_call *)route_to(known, NULL, name))(AS_THEY_CAME, request, ierror);
        return;
    }
    MPI_Request made = NULL;
    int code = in_c.iallreduce(CONVERTED, &made);
    if (code == MPI_SUCCESS)
        *request = in_c.request(made);
    give(ierror, code);
}

#define ALLREDUCE(name)                                    \
    EXPORTED allreduce_call name;                          \
    void name(PARAMETERS, MPI_Fint *ierror)                \
    {                                                      \
        static route known;                                \
        allreduce(&known, __func__, AS_THEY_CAME, ierror); \
    }

#define IALLREDUCE(name)                                             \
    EXPORTED iallreduce_call name;                                   \
    void name(PARAMETERS, MPI_Fint *request, MPI_Fint *ierror)       \
    {                                                                \
        static route known;                                          \
        iallreduce(&known, __func__, AS_THEY_CAME, request, ierror); \
    }

EACH_SPELLING(ALLREDUCE, mpi_allreduce, MPI_ALLREDUCE)
EACH_SPELLING(IALLREDUCE, mpi_iallreduce, MPI_IALLREDUCE)

#endif
