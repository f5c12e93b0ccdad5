/* All that the library knows about one communicator. Its runtime says who may touch it. */
#ifndef COMM_COMM_H
#define COMM_COMM_H

#include "src/comm/coordinator.h"
#include "src/comm/runtime.h"
#include "src/config/settings.h"
#include "src/engine/engine.h"
#include "src/engine/servers.h"
#include "src/engine/shm_link.h"
#include "src/net/monitor.h"
#include "src/state/names.h"
#include "src/topo/topology.h"
#include "src/tuner/tuner.h"

struct communicator {
    runtime *runtime;   /* its own, or for a process set the default communicator's */
    communicator *next; /* of that runtime */
    hvd_process_set set;
    uint64_t unnamed_given; /* asynchronous calls without a name; under the submission lock */

    MPI_Comm comm; /* a copy that returns errors */
    MPI_Comm node; /* this node's part of it */
    int *members;  /* its ranks in the default communicator, ascending; NULL for that one itself */
    settings settings;
    topology topology;
    layout flat; /* a node for each rank, where the real nodes cannot or may not be used */

    shm_link shared;
    node_link *host_link; /* that, or NULL if every node is one rank */
    space host;
    char *host_scratch;
    int ordinal;           /* of the GPU that its calls use, or HOST_MEMORY if none has */
    struct device *device; /* opened by the first call on device buffers */
    servers servers;       /* only the default communicator can have any */
    tuner tuner;
    engine engine;
    coordinator coordinator;
    monitor monitor;
    names names;

    uint64_t call_number; /* of blocking calls */
    uint64_t coded_calls; /* of the drop-in, by which HVD_AUDIT picks */
    hvd_status failure;   /* the final error, if there has been one */
    char failure_text[ERROR_TEXT];
    hvd_statistics statistics;
    runtime own_runtime;
};

/* Collective and blocking, with no timeout but a watchdog's; fails on all ranks or none. */
hvd_status comm_open(MPI_Comm comm, communicator **out);
/* The same with settings that the ranks have already agreed, and that outlive the communicator. A
 * `shared` runtime, unless NULL, drives it once the caller has listed it there. */
hvd_status comm_open_with(MPI_Comm comm, const settings *agreed, runtime *shared,
                          communicator **out);

/* The same for the default communicator, whose ranks are those of `comm` that are not servers. */
hvd_status comm_open_among_servers(MPI_Comm comm, communicator **out);

/* A communicator keeps to one GPU. It is opened once the ranks have agreed on a call there. */
hvd_status comm_bind_device(communicator *c, int ordinal);
int comm_nearest_gpu(communicator *c);

/* Closing is collective, and not for after a final error. comm_leave gives back all but the
 * communicator, and waits for no other rank. comm_left frees the rest, once all ranks have left.
 * comm_close does both, and blocks. After an error here, just forget the communicator. */
hvd_status comm_leave(communicator *c);
hvd_status comm_left(communicator *c, bool *freed);
hvd_status comm_close(communicator *c);

/* The collectives. */
hvd_status comm_allreduce(communicator *c, const void *input, void *output, size_t count,
                          hvd_type type, hvd_op op, const hvd_options *options);
hvd_status comm_barrier(communicator *c, const hvd_options *options);
/* Only checks that all ranks have made the same request. */
hvd_status comm_agree(communicator *c, const request *r);
/* Runs a request as a blocking call. */
hvd_status comm_run(communicator *c, const collective *kind, const request *r);
/* The same, with `more` for the operation. */
hvd_status comm_run_with(communicator *c, const collective *kind, const request *r, void *more);
/* Runs `work` with no other thread in the library. */
hvd_status comm_locally(communicator *c, hvd_status (*work)(communicator *, void *),
                        void *argument);
/* The same on all ranks, once all have come with the same `what` and none has `refused`. `work`
 * may wait for other ranks on the communicator's communicator. It runs on the caller's thread. */
hvd_status comm_together(communicator *c, const char *what, hvd_status refused,
                         hvd_status (*work)(communicator *, void *), void *argument);
/* Collective and blocking. Measures the network, unless there is no need. */
hvd_status comm_measure(communicator *c);
/* Checks that every rank has come to shut down, and completes the calls that all have made. */
hvd_status comm_agree_to_close(communicator *c);

#endif
