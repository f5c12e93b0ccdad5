/* The life of a summation server. */
#ifndef SERVER_SERVER_H
#define SERVER_SERVER_H

#include "src/net/net.h"

/* Collective and blocking, over workers and servers. */
hvd_status server_open(net_comm ranks, void **out);
/* Serves until the workers shut down, and frees the server. */
hvd_status server_run(void *opened);

#endif
