/* What Halved keeps on one of the program's communicators, as an attribute. It goes when the
 * communicator is freed, and that waits for no other rank. setup.h fills it in. */
#ifndef DROPIN_ATTACHMENT_H
#define DROPIN_ATTACHMENT_H

#include "src/dropin/worker.h"

typedef struct attachment {
    MPI_Comm comm;
    const char *declined; /* why all its calls are MPI's, or NULL; the same on all ranks */
    int ranks;
    bool agreed; /* whether the next two are known */
    settings settings;
    bool one_node;
    bool timed_out; /* in its set-up, which is final */

    communicator *communicator;
    bool threaded; /* every rank has MPI_THREAD_MULTIPLE */
    worker *worker;

    char *node_map; /* HVD_NODE_MAP, for this communicator's ranks */
    bool left;      /* its communicator only waits for the other ranks to leave too */
    struct attachment *next;
} attachment;

/* Why a call is MPI's where there is nothing to attach to, which is for MPI to explain. */
extern const char NO_COMMUNICATOR[];

/* These involve no other rank. */

/* False where MPI_COMM_WORLD has yet to start, or has ended. */
bool attachments_possible(void);
/* NULL if there is none. */
attachment *attachment_find(MPI_Comm comm);
/* Puts a copy of `draft` on its communicator. */
hvd_status attachment_add(const attachment *draft, attachment **out);
void attachment_remove(attachment *a);

/* Frees what it can of earlier attachments, and says whether another may have a communicator. */
bool attachments_have_room(void);
void attachment_give_comm(attachment *a, communicator *opened);

#endif
