/* The preload calls this at the end of MPI_Init. */
#ifndef DROPIN_PREPARE_WORLD_H
#define DROPIN_PREPARE_WORLD_H

/* Checks that every rank has loaded Halved, agrees on the settings of the whole job, and opens the
 * Halved communicator for MPI_COMM_WORLD. That reports a bad setting at once, and lets Halved take
 * a program's non-blocking calls even if it never makes a blocking one. Gives an MPI error code. */
int prepare_world(void);

#endif
