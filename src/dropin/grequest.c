#include "src/dropin/grequest.h"

#include "src/dropin/mpi_error.h"
#include "src/net/native.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <utlist.h>

struct grequest {
    grequest *prev, *next;
    MPI_Request handle;
    atomic_bool done;
    saved_error result;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static grequest *all; /* that MPI has not freed; under the lock */
static atomic_int completing;

/* MPI calls the next three on the thread that waits or tests. */

/* Reading `done` orders this thread after the worker, which a sanitizer cannot see inside MPI. */
static int query(void *state, MPI_Status *status)
{
    const grequest *r = state;
    PMPI_Status_set_elements(status, MPI_BYTE, 0);
    PMPI_Status_set_cancelled(status, 0);
    status->MPI_SOURCE = MPI_ANY_SOURCE;
    status->MPI_TAG = MPI_ANY_TAG;
    hvd_status result = r->done ? error_restore(&r->result) : HVD_OK;
    return status->MPI_ERROR = mpi_error_code(result);
}

static int release(void *state)
{
    grequest *r = state;
    pthread_mutex_lock(&lock);
    DL_DELETE(all, r);
    pthread_mutex_unlock(&lock);
    free(r);
    return MPI_SUCCESS;
}

/* A collective cannot be cancelled. */
static int cancel(void *state, int complete)
{
    (void)state, (void)complete;
    return MPI_ERR_REQUEST;
}

hvd_status grequest_start(grequest **out, MPI_Request *handle)
{
    grequest *r = calloc(1, sizeof *r);
    if (!r)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    hvd_status status = mpi_checked(PMPI_Grequest_start(query, release, cancel, r, handle));
    if (status != HVD_OK) {
        free(r);
        return status;
    }
    r->handle = *handle;
    pthread_mutex_lock(&lock);
    DL_PREPEND(all, r);
    pthread_mutex_unlock(&lock);
    *out = r;
    return HVD_OK;
}

void grequest_complete(grequest *r, hvd_status status)
{
    MPI_Request handle = r->handle;
    error_save(&r->result, status);
    completing++;
    r->done = true;
    PMPI_Grequest_complete(handle);
    completing--;
}

grequest_state grequest_state_of(MPI_Request handle)
{
    const grequest *r = NULL;
    pthread_mutex_lock(&lock);
    DL_SEARCH_SCALAR(all, r, handle, handle);
    grequest_state state = !r ? GREQUEST_FOREIGN : r->done ? GREQUEST_DONE : GREQUEST_PENDING;
    pthread_mutex_unlock(&lock);
    return state;
}

void grequest_wait_for_completions(void)
{
    while (completing > 0)
        sched_yield();
}
