/* The requests that the preload hands over from a wait or test, in either language. */
#ifndef DROPIN_REQUEST_ARRAY_H
#define DROPIN_REQUEST_ARRAY_H

#include <mpi.h>
#include <stdbool.h>

static inline MPI_Request request_at(const void *requests, int index, bool fortran)
{
    return fortran ? PMPI_Request_f2c(((const MPI_Fint *)requests)[index])
                   : ((const MPI_Request *)requests)[index];
}

#endif
