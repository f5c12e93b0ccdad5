/* MPI_Init, in each binding. Once it has succeeded, Halved prepares MPI_COMM_WORLD. */
#include "src/preload/preload.h"

#include <stddef.h>

static int prepare_world(void)
{
    /* A Fortran binding may call the C one, and only the inner of the two may wait for others. */
    static bool done;
    if (done)
        return 0;
    done = true;
    const interposer *halved = halved_interposer();
    return halved ? halved->prepare_world() : 0;
}

/* ---- C ------------------------------------------------------------------------------------- */

typedef int init_call(int *argc, char ***argv);
typedef int init_thread_call(int *argc, char ***argv, int required, int *provided);

EXPORTED init_call MPI_Init;
EXPORTED init_thread_call MPI_Init_thread;

int MPI_Init(int *argc, char ***argv)
{
    static route known;
    int code = ((init_call *)route_to(&known, __func__))(argc, argv);
    return code ? code : prepare_world();
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    static route known;
    int code = ((init_thread_call *)route_to(&known, __func__))(argc, argv, required, provided);
    return code ? code : prepare_world();
}

/* ---- Fortran. With `use mpi_f08`, `ierror` may be NULL. ------------------------------------- */

typedef void fortran_init(int *ierror);
typedef void fortran_init_thread(int *required, int *provided, int *ierror);

#define FORTRAN_INIT(name, type, parameters, arguments) \
    EXPORTED type name;                                 \
    void name parameters                                \
    {                                                   \
        static route known;                             \
        int unasked = 0;                                \
        ierror = ierror ? ierror : &unasked;            \
        ((type *)route_to(&known, #name)) arguments;    \
        if (*ierror == 0)                               \
            *ierror = prepare_world();                  \
    }

EACH_SPELLING(FORTRAN_INIT, mpi_init, MPI_INIT, fortran_init, (int *ierror), (ierror))
EACH_SPELLING(FORTRAN_INIT, mpi_init_thread, MPI_INIT_THREAD, fortran_init_thread,
              (int *required, int *provided, int *ierror), (required, provided, ierror))
