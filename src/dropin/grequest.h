/* The request of a non-blocking sum. It is one of MPI's generalised requests, so any wait or test
 * call can complete it. These functions are thread-safe. */
#ifndef DROPIN_GREQUEST_H
#define DROPIN_GREQUEST_H

#include <hvd.h>
#include <mpi.h>
#include <stdbool.h>

typedef struct grequest grequest;

hvd_status grequest_start(grequest **out, MPI_Request *handle);
/* A failure takes this thread's error text with it. MPI may then free the request at any time. */
void grequest_complete(grequest *r, hvd_status status);

typedef enum grequest_state {
    GREQUEST_FOREIGN, /* the request is not Halved's */
    GREQUEST_PENDING,
    GREQUEST_DONE,
    GREQUEST_STATES
} grequest_state;

grequest_state grequest_state_of(MPI_Request handle);

/* The program may see a request complete while grequest_complete is still inside MPI, and go on to
 * MPI_Finalize. This returns once no thread is. */
void grequest_wait_for_completions(void);

#endif
