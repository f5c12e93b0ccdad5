/* Preparing MPI_COMM_WORLD at the start reports a bad setting at once, and lets Halved take a
 * program's non-blocking calls even if it never makes a blocking one. */
#include "src/preload/preload.h"

#include <hvd_mpi.h>

int prepare_world(void)
{
    __typeof__(hvd_mpi_prepare) *prepare = halveds_symbol("hvd_mpi_prepare");
    if (!prepare)
        return MPI_SUCCESS;
#ifdef OPEN_MPI
    /* Its MPI_COMM_WORLD is an address in a library that this one does not link. */
    enum { FORTRAN_WORLD = 0 };
    __typeof__(PMPI_Comm_f2c) *from_fortran = programs_symbol("PMPI_Comm_f2c");
    return prepare(from_fortran(FORTRAN_WORLD));
#else
    return prepare(MPI_COMM_WORLD);
#endif
}
