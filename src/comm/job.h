/* This process's part in the job: the default communicator, and MPI itself if Halved started it. */
#ifndef COMM_JOB_H
#define COMM_JOB_H

#include "src/comm/comm.h"

#define NOT_INITIALISED "Halved is not initialised: call hvd_init first"

/* NULL outside hvd_init .. hvd_shutdown. */
communicator *job_communicator(void);

/* Starts MPI, unless the program has. */
hvd_status job_start_mpi(void);
/* Finalizes MPI if job_start_mpi started it. */
hvd_status job_end_mpi(void);
/* Whether `caller` can open a communicator or a server now, without starting MPI. */
hvd_status job_check_can_open(const char *caller);

/* These two are collective with one another, and block under the stall warning and the timeout. The
 * first opens the default communicator. The second makes this rank a server by `open`, and then
 * serves by `run`. */
hvd_status job_open(net_comm ranks);
hvd_status job_serve(net_comm ranks, hvd_status (*open)(net_comm ranks, void **server),
                     hvd_status (*run)(void *server));

hvd_status job_shutdown(void);
/* As src/api/internal.h describes it. */
hvd_status job_shutdown_at_exit(void);

#endif
