/* Keeps the program's error handler from running for calls that Halved makes on the program's
 * communicators. Those calls may fail harmlessly, as when MPI has no context id left. */
#ifndef DROPIN_ERRHANDLER_H
#define DROPIN_ERRHANDLER_H

#include <mpi.h>

/* Between these `comm` returns errors. They are for a communicator on which the program is in a
 * collective call of Halved's. The first returns the program's handler, and the second puts it
 * back. */
MPI_Errhandler errhandler_suspend(MPI_Comm comm);
void errhandler_restore(MPI_Comm comm, MPI_Errhandler saved);

/* Runs `work`, whose calls on MPI_COMM_WORLD return their errors, while other threads of the
 * program may go on using that. One `work` runs at a time, so it must not wait for other ranks. */
void errhandler_suspend_on_world(void (*work)(void *state), void *state);

#endif
