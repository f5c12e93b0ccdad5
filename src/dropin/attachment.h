/* What Halved keeps on one of the program's communicators. It comes in two steps, each inside a
 * blocking collective: the agreed settings, which are cheap, and then a context. It goes when the
 * communicator is freed, or when MPI is finalized. */
#ifndef DROPIN_ATTACHMENT_H
#define DROPIN_ATTACHMENT_H

#include "src/dropin/worker.h"

typedef struct attachment {
    MPI_Comm comm;
    const char *declined; /* why all its calls are MPI's, or NULL; the same on all ranks */
    int ranks;
    settings settings;

    context *context;
    bool threaded; /* every rank has MPI_THREAD_MULTIPLE */
    worker *worker;

    char *node_map; /* HVD_NODE_MAP, for this communicator's ranks */
    struct attachment *next;
} attachment;

/* Local and quick. NULL if there is none. */
attachment *attachment_find(MPI_Comm comm);

/* Collective and blocking. Gives NULL where MPI is not running or is finalizing. */
hvd_status attachment_make(MPI_Comm comm, attachment **out);
/* Collective and blocking, unless the context is open already. Where there are no means for
 * one, it declines the communicator instead. */
hvd_status attachment_open(attachment *a);

#endif
