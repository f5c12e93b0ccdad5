/* The way of one collective, from the program to Halved or to MPI. */
#ifndef DROPIN_DISPATCH_H
#define DROPIN_DISPATCH_H

#include "src/dropin/mpi_call.h"

/* Gives an MPI error code. */
int dispatch(mpi_call *m);

#endif
