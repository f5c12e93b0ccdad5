/* What workers and summation servers know of one another.
 *
 * Servers are ranks outside every communicator, and take no part in negotiation. Each fragment that
 * they are to add up comes after an order that describes it (src/engine/order.h). */
#ifndef ENGINE_SERVERS_H
#define ENGINE_SERVERS_H

#include "compress/codec.h"
#include "src/net/net.h"
#include "src/topo/pipeline.h"

/* A smaller call does better to be fused with others, which a served one cannot be. */
enum { MIN_SERVED_BYTES = 256 << 10 };

/* A zeroed one says that there are no servers. */
typedef struct servers {
    int count;         /* of their nodes */
    net_comm everyone; /* the workers, with their own ranks, and then the servers */
    layout nodes;      /* of those */
    int ending;        /* an hvd_status: the workers' reason to shut down, if that is a failure */
    int codecs;        /* how many of the registered ones every rank has */
} servers;

/* What a server needs to match the workers' engine. */
typedef struct engine_shape {
    int nodes, slices, depth;
    buffer_sizes sizes;
} engine_shape;

/* These two are collective and blocking, over workers and servers. */

/* If any rank of `comm` serves, this makes `everyone`, and gives each rank a communicator of its
 * own kind to free. Otherwise it leaves both zeroed. */
hvd_status servers_split(net_comm comm, bool serves, servers *out, net_comm *own_kind);
/* Takes how the rank's own set-up went, and fails on all ranks or none. `node` is counted among its
 * own kind. The workers give the shape, and the servers get it. */
hvd_status servers_connect(servers *s, hvd_status set_up, bool serves, int node,
                           engine_shape *shape);

/* A server starts this at once, and it completes when all workers have started it too. All then
 * have the workers' `ending`. */
hvd_status servers_start_shutdown(servers *s, net_request *request);
void servers_free(servers *s);

/* Whether any server could run the codec. They keep no state, and know only one round. */
bool servers_suit(const codec_choice *chosen);
/* Whether these servers can. */
bool servers_can_run(const servers *s, const codec_choice *chosen);

#endif
