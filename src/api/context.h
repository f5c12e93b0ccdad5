/* All that the library knows about one communicator. Its runtime says who may touch it. */
#ifndef API_CONTEXT_H
#define API_CONTEXT_H

#include "src/coordinator/coordinator.h"
#include "src/coordinator/runtime.h"
#include "src/engine/engine.h"
#include "src/node/shared_link.h"
#include "src/planner/adviser.h"
#include "src/servers/servers.h"
#include "src/settings/settings.h"
#include "src/state/names.h"
#include "src/topology/topology.h"
#include "src/transport/watch.h"

struct context {
    runtime *runtime; /* its own, or for a process set the default context's */
    context *next;    /* of that runtime */
    hvd_process_set set;
    uint64_t unnamed_given; /* asynchronous calls without a name; under the desk lock */

    MPI_Comm comm; /* a copy that returns errors */
    MPI_Comm node; /* this node's part of it */
    int *members;  /* its ranks in the default context, ascending; NULL for that one itself */
    settings settings;
    topology topology;
    layout flat; /* a node for each rank, where the real nodes cannot or may not be used */

    shared_link shared;
    node_link *host_link; /* that, or NULL if every node is one rank */
    space host;
    char *host_scratch;
    int ordinal;           /* of the GPU that its calls use, or HOST_MEMORY if none has */
    struct device *device; /* opened by the first call on device buffers */
    servers servers;       /* only the default context can have any */
    adviser adviser;
    engine engine;
    coordinator coordinator;
    watch watch;
    names names;

    uint64_t call_number; /* of blocking calls */
    uint64_t coded_calls; /* of the drop-in, by which HVD_AUDIT picks */
    hvd_status failure;   /* the final error, if there has been one */
    char failure_text[ERROR_TEXT];
    hvd_statistics statistics;
    runtime own_runtime;
};

/* Collective and blocking, with no timeout but a watchdog's; fails on all ranks or none. */
hvd_status context_open(MPI_Comm comm, context **out);
/* The same with settings that the ranks have already agreed, and that outlive the context. A
 * `shared` runtime, unless NULL, drives it once the caller has listed it there. */
hvd_status context_open_with(MPI_Comm comm, const settings *agreed, runtime *shared, context **out);

/* The same for the default context, whose ranks are those of `comm` that are not servers. */
hvd_status context_open_among_servers(MPI_Comm comm, context **out);

/* A context keeps to one GPU. It is opened once the ranks have agreed on a call there. */
hvd_status context_bind_device(context *c, int ordinal);
int context_nearest_gpu(context *c);

/* Closing is collective, and not for after a final error. context_leave gives back all but the
 * communicator, and waits for no other rank. context_left frees the rest, once all ranks have left.
 * context_close does both, and blocks. After an error here, just forget the context. */
hvd_status context_leave(context *c);
hvd_status context_left(context *c, bool *freed);
hvd_status context_close(context *c);

/* The collectives. */
hvd_status context_allreduce(context *c, const void *input, void *output, size_t count,
                             hvd_type type, hvd_op op, const hvd_options *options);
hvd_status context_barrier(context *c, const hvd_options *options);
/* Only checks that all ranks have made the same request. */
hvd_status context_agree(context *c, const request *r);
/* Runs a request as a blocking call. */
hvd_status context_run(context *c, const collective *kind, const request *r);
/* The same, with `more` for the operation. */
hvd_status context_run_with(context *c, const collective *kind, const request *r, void *more);
/* Runs `work` with no other thread in the library. */
hvd_status context_locally(context *c, hvd_status (*work)(context *, void *), void *argument);
/* The same on all ranks, once all have come with the same `what` and none has `refused`. `work`
 * may wait for other ranks on the context's communicator. It runs on the caller's thread. */
hvd_status context_together(context *c, const char *what, hvd_status refused,
                            hvd_status (*work)(context *, void *), void *argument);
/* Collective and blocking. Measures the network, unless there is no need. */
hvd_status context_measure(context *c);
/* Checks that every rank has come to shut down, and completes the calls that all have made. */
hvd_status context_farewell(context *c);

#endif
