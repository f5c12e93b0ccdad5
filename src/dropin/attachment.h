/* An attachment is what Halved caches on one of the program's communicators, as an MPI attribute.
 * setup.h fills it in. It ends with MPI_Comm_free, without waiting for other ranks. */
#ifndef DROPIN_ATTACHMENT_H
#define DROPIN_ATTACHMENT_H

#include "src/comm/comm.h"
#include "src/dropin/worker.h"

typedef struct attachment {
    MPI_Comm comm;
    const char *declined; /* why all its calls go to MPI, or NULL; the same on all ranks */
    int ranks;
    bool agreed; /* whether the next two are known */
    settings settings;
    bool one_node;
    bool timed_out; /* in its set-up, which is final */

    communicator *halved; /* the Halved communicator with the same ranks, once it is open */
    bool threaded;        /* every rank has MPI_THREAD_MULTIPLE */
    bool unthreaded;      /* no rank has */
    worker *worker;
    unsigned deferred_votes; /* that this rank has cast on `halved` */
    uint64_t coded_calls;    /* by which HVD_AUDIT picks */

    char *node_map; /* HVD_NODE_MAP, for this communicator's ranks */
    bool left;      /* `halved` is closed here, and waits for the other ranks to leave too */
    struct attachment *next;
} attachment;

/* The reason for passing a call on an invalid communicator to MPI, which reports the error. */
extern const char NO_COMMUNICATOR[];

/* These involve no other rank. */

/* False before MPI_Init and after MPI_Finalize. */
bool attachments_possible(void);
/* NULL if there is none. */
attachment *attachment_find(MPI_Comm comm);
/* Puts a copy of `draft` on its communicator. */
hvd_status attachment_add(const attachment *draft, attachment **out);
void attachment_remove(attachment *a);

/* Has MPI call back when it frees `comm`. Those that are set later are called earlier. */
bool call_at_end_of(MPI_Comm comm, MPI_Comm_delete_attr_function *callback);

/* Frees what it can of earlier attachments, and says whether another Halved communicator may be
 * opened. */
bool attachments_have_room(void);
void attachment_give_comm(attachment *a, communicator *opened);

#endif
