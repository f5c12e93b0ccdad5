/* How the ranks of a job meet in hvd_init and hvd_serve, with a stall warning and a timeout. */
#ifndef COMM_RENDEZVOUS_H
#define COMM_RENDEZVOUS_H

#include "src/net/net.h"

typedef struct rendezvous {
    net_comm ranks;
    bool serves;
    bool owns_mpi; /* Halved started MPI on this rank, and so will finalize it */
    hvd_status (*open)(net_comm ranks, void **opened); /* this rank's communicator or server */

    /* The results. */
    void *opened;
    bool all_own_mpi;
} rendezvous;

/* Collective and blocking. */
hvd_status rendezvous_hold(rendezvous *r);

#endif
