/* A communicator holds all that the library knows about one group of ranks, and runs their calls.
 *
 * The calls of hvd.h use the job's default communicator (job.h), or one of its process sets. The
 * drop-in opens one for each MPI communicator whose sums it takes. */
#ifndef COMM_COMM_H
#define COMM_COMM_H

#include "src/net/wait.h"
#include "src/ops/request.h"
#include "src/ops/services.h"

typedef struct communicator communicator;

/* ---- Opening and closing (comm.c) ---------------------------------------------------------- */

/* Collective and blocking, so run it under a watchdog. It fails on all ranks or none. It reads the
 * environment, unless it is given settings that the ranks have `agreed`, which must outlive it. */
hvd_status comm_open(net_comm ranks, const settings *agreed, communicator **out);

/* Closing is collective, and not for after a final error. comm_leave frees all but the MPI
 * communicator, and waits for no other rank. comm_left frees the rest, once all ranks have left.
 * comm_close does both, and blocks. After an error in any of them, just forget the communicator. */
hvd_status comm_leave(communicator *c);
hvd_status comm_left(communicator *c, bool *freed);
hvd_status comm_close(communicator *c);

/* Any thread may read its settings and layout. The rest is for comm_locally's work, or for a thread
 * that has the communicator to itself. */
const services *comm_services(const communicator *c);

static inline const settings *comm_settings(const communicator *c)
{
    return comm_services(c)->settings;
}

/* HVD_OK, or the final error. */
hvd_status comm_failure(const communicator *c);
/* HVD_ERR_STATE, with the cause, after a final error. */
hvd_status comm_check_usable(const communicator *c);
/* Its private copy of the MPI communicator. */
net_comm comm_net(const communicator *c);
bool comm_has_measured(const communicator *c);
/* Whether the tuner's figures for the network are "measured", "stated" or "assumed". */
const char *comm_link_origin(const communicator *c);

/* Messages number the blocking calls as the program does. Whoever makes calls of its own between
 * those sets the number back afterwards. */
uint64_t comm_call_number(const communicator *c);
void comm_set_call_number(communicator *c, uint64_t number);

/* -1 if there is no GPU. Any thread may ask. */
int comm_nearest_gpu(communicator *c);
/* For comm_locally's work. */
int comm_numa_domain(communicator *c);

/* ---- Blocking calls (runtime.c) ------------------------------------------------------------ */

/* Runs the request with the other ranks. It takes over the request's `extra`. */
hvd_status comm_run(communicator *c, const request *r);
/* Only checks that all ranks have made the same request. */
hvd_status comm_agree(communicator *c, const request *r);

/* Makes the request and runs it, by a shorter way if it is small (shortcut.c). */
hvd_status comm_call(communicator *c, const raw_call *given);

/* ---- Asynchronous calls (async.c) ---------------------------------------------------------- */

/* As hvd.h describes them. The first takes over the request's `extra`. A communicator and its
 * process sets have their handles and groups in common. */
hvd_status comm_submit(communicator *c, const request *r, hvd_handle *handle);
void comm_group_start(communicator *c);
hvd_status comm_group_end(communicator *c);
hvd_status comm_wait(communicator *c, hvd_handle handle);
hvd_status comm_poll(communicator *c, hvd_handle handle, double seconds, int *done);
hvd_status comm_join(communicator *c, const request *r, int *last);

/* ---- Work other than collectives (exclusive.c) --------------------------------------------- */

typedef hvd_status comm_work(communicator *c, void *argument);

/* Runs `work` on the calling thread, while no other thread is in the communicator or its sets. */
hvd_status comm_locally(communicator *c, comm_work *work, void *argument);
/* The same on all ranks, once all have come with the same `what` and none has `refused`. The work
 * may be NULL. It may wait for other ranks, through a waiter. */
hvd_status comm_together(communicator *c, const char *what, hvd_status refused, comm_work *work,
                         void *argument);
waiter comm_waiter(communicator *c, const char *what);

/* Collective and blocking. Measures the network, if the plan of this call depends on that. */
hvd_status comm_measure_for(communicator *c, const request *r);
/* As comm_together. Measures it unless it has been measured or stated, whatever the calls need. */
hvd_status comm_learn_link(communicator *c, const char *what);
/* As comm_together. Puts an earlier job's measurement in place of this one's, if they are alike. */
hvd_status comm_resume_profile(communicator *c, const char *what, hvd_status refused,
                               profile *earlier);

hvd_status comm_start_timeline(communicator *c, const char *path);
hvd_status comm_stop_timeline(communicator *c);

/* ---- Process sets (process_set.c) ---------------------------------------------------------- */

/* Each set is a communicator of its own on its members. `all` is the default communicator, and the
 * first two of these are collective over it. */
hvd_status comm_add_set(communicator *all, const int *ranks, int count, hvd_process_set *set);
/* A private set is added and removed by its members alone, and the other ranks never hear of it. */
hvd_status comm_add_private_set(communicator *all, const int *ranks, int count,
                                hvd_process_set *set);
hvd_status comm_remove_set(communicator *all, hvd_process_set set);
/* Refuses a set that does not exist, or that this rank is not in. */
hvd_status comm_of_set(communicator *all, hvd_process_set set, communicator **out);
/* 0 if there is no such set. */
int comm_set_size(communicator *all, hvd_process_set set);

/* For comm_locally's work. From the default communicator on, this gives this rank's sets in order
 * of creation, and then NULL. */
communicator *comm_next(const communicator *c);
/* A set's ranks in the default communicator, ascending. NULL for the default one itself. */
const int *comm_members(const communicator *c);

#endif
