/* MPI's datatypes in Halved's terms. */
#ifndef DROPIN_DATATYPE_H
#define DROPIN_DATATYPE_H

#include <hvd.h>
#include <mpi.h>

/* How many floats of `*type` make up one element: 1 for a real type of C, C++ or Fortran, 2 for a
 * complex one, and 0 for any type that Halved leaves to MPI. */
int datatype_floats(MPI_Datatype datatype, hvd_type *type);

#endif
