/* Summation servers are ranks outside every communicator. They hear of no call: each fragment that
 * they are to add up comes after an order that describes it (src/engine/order.h). */
#ifndef ENGINE_SERVERS_H
#define ENGINE_SERVERS_H

#include "src/engine/space.h"

#include <mpi.h>

/* A smaller call does better to share its messages with others, which a served one cannot. */
enum { MIN_SERVED_BYTES = 256 << 10 };

/* What workers and servers know of one another. Zeroed, there are no servers. */
typedef struct servers {
    int count;         /* of their nodes */
    MPI_Comm everyone; /* the workers, with their own ranks, and then the servers */
    layout nodes;      /* of those */
    int ending;        /* an hvd_status: the workers' reason to part, if that is a failure */
    int codecs;        /* how many of the registered ones every rank has */
} servers;

/* What a server needs to match the workers' engine. */
typedef struct engine_shape {
    int nodes, slices, depth;
    space_sizes sizes;
} engine_shape;

/* The rest are collective and blocking, over workers and servers. */

/* If any rank of `comm` serves, makes `everyone`, and gives each rank a communicator of its own
 * kind to free. Otherwise that is MPI_COMM_NULL. */
hvd_status servers_muster(MPI_Comm comm, bool serves, servers *out, MPI_Comm *own_kind);

/* Takes how the rank's own set-up went, and fails on all ranks or none. `node` is among its own
 * kind. The workers give the shape, and the servers get it. */
hvd_status servers_meet(servers *s, hvd_status set_up, bool serves, int node, engine_shape *shape);

/* A server starts this at once, and it completes when all workers have come to it. All then
 * have the workers' `ending`. */
hvd_status servers_start_parting(servers *s, MPI_Request *parted);

void servers_free(servers *s);

/* They keep no state, and know only one round. */
bool servers_suit(const codec_choice *chosen);
/* Whether it suits them, and these have it. */
bool servers_can_run(const servers *s, const codec_choice *chosen);

/* serve.c: the life of a server. Opening is collective and blocking, over workers and servers.
 * Running ends when the workers shut down, and frees the server. */
typedef struct server server;
hvd_status server_open(MPI_Comm comm, server **out);
hvd_status server_run(server *s);

#endif
