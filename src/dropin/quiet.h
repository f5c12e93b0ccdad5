/* The program must not hear of the errors of calls that Halved makes for itself on one of the
 * program's communicators, as when MPI has no communicator left. */
#ifndef DROPIN_QUIET_H
#define DROPIN_QUIET_H

#include <mpi.h>

/* Between these `comm` returns errors. They are for a communicator on which the program is in a
 * collective call of Halved's. The first gives the program's handler, and the second takes it. */
MPI_Errhandler quiet_begin(MPI_Comm comm);
void quiet_end(MPI_Comm comm, MPI_Errhandler programs);

/* Runs `work`, whose calls on MPI_COMM_WORLD return their errors, while other threads of the
 * program may go on using that. One `work` runs at a time, so it must not wait for other ranks. */
void quiet_on_world(void (*work)(void *state), void *state);

#endif
