/* How the ranks of a job meet in hvd_init and hvd_serve, under the stall warning and the timeout.
 */
#ifndef COMM_RENDEZVOUS_H
#define COMM_RENDEZVOUS_H

#include "src/comm/comm.h"

typedef struct rendezvous {
    MPI_Comm comm;
    bool serves;
    bool owns_mpi; /* Halved started MPI on this rank, and so will finalize it */

    communicator *worker; /* one of these two is made */
    server *server;
    bool all_own_mpi;
} rendezvous;

/* Collective and blocking. Takes the first three fields, and fills in the rest. */
hvd_status rendezvous_hold(rendezvous *r);

#endif
