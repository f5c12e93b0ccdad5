#include "src/dropin/worker.h"

#include "src/base/thread.h"
#include "src/dropin/mpi_error.h"
#include "src/dropin/perform.h"
#include "src/net/checked.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

typedef struct job {
    struct job *next, *next_unreleased;
    atomic_bool done;
    taken_call taken;
    MPI_Request request;
    hvd_status status;
    char why[ERROR_TEXT];
} job;

struct worker {
    communicator *communicator;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    job *first, *last; /* `first` stays in the queue while it runs */
    bool stopping;
};

/* The jobs of all workers: those still to perform, those whose requests are being completed, and
 * all whose requests the program still has. */
static atomic_int unfinished, completing;
static job *unreleased;
static pthread_mutex_t unreleased_lock = PTHREAD_MUTEX_INITIALIZER;

bool worker_any_busy(void)
{
    return unfinished > 0;
}

void worker_let_completions_end(void)
{
    while (completing > 0)
        sched_yield();
}

request_state worker_request_state(MPI_Request handle)
{
    pthread_mutex_lock(&unreleased_lock);
    const job *j = unreleased;
    while (j && j->request != handle)
        j = j->next_unreleased;
    request_state state = !j ? REQUEST_FOREIGN : j->done ? REQUEST_DONE : REQUEST_PENDING;
    pthread_mutex_unlock(&unreleased_lock);
    return state;
}

/* ---- The request. MPI calls these on the thread that waits or tests. ------------------------ */

static int query(void *state, MPI_Status *status)
{
    const job *j = state;
    PMPI_Status_set_elements(status, MPI_BYTE, 0);
    PMPI_Status_set_cancelled(status, 0);
    status->MPI_SOURCE = MPI_ANY_SOURCE;
    status->MPI_TAG = MPI_ANY_TAG;
    if (j->status != HVD_OK)
        error_set("%s", j->why);
    return status->MPI_ERROR = mpi_error_code(j->status);
}

static int release(void *state)
{
    pthread_mutex_lock(&unreleased_lock);
    job **link = &unreleased;
    while (*link != state)
        link = &(*link)->next_unreleased;
    *link = (*link)->next_unreleased;
    pthread_mutex_unlock(&unreleased_lock);
    free(state);
    return MPI_SUCCESS;
}

/* A collective cannot be cancelled. */
static int cancel(void *state, int complete)
{
    (void)state;
    (void)complete;
    return MPI_ERR_REQUEST;
}

/* ---- The thread ---------------------------------------------------------------------------- */

/* NULL once it is time to stop. */
static job *await_job(worker *w)
{
    pthread_mutex_lock(&w->lock);
    while (!w->first && !w->stopping)
        pthread_cond_wait(&w->changed, &w->lock);
    job *next = w->first;
    pthread_mutex_unlock(&w->lock);
    return next;
}

static void *serve(void *argument)
{
    worker *w = argument;
    prctl(PR_SET_NAME, "hvd drop-in");
    for (job *j; (j = await_job(w));) {
        j->status = perform(w->communicator, &j->taken);
        if (j->status != HVD_OK)
            snprintf(j->why, sizeof j->why, "%s", hvd_last_error());
        pthread_mutex_lock(&w->lock);
        w->first = j->next;
        pthread_cond_broadcast(&w->changed);
        pthread_mutex_unlock(&w->lock);
        completing++;
        j->done = true;
        PMPI_Grequest_complete(j->request); /* MPI may now free the job */
        completing--;
        unfinished--;
    }
    return NULL;
}

static hvd_status start(communicator *c, worker **out)
{
    worker *w = malloc(sizeof *w);
    if (!w)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    *w = (worker){
        .communicator = c, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    int error = thread_start(&w->thread, serve, w);
    if (error) {
        free(w);
        return FAIL(HVD_ERR_MEMORY, "cannot start a thread: error %d", error);
    }
    *out = w;
    return HVD_OK;
}

static void enqueue(worker *w, job *j)
{
    pthread_mutex_lock(&w->lock);
    *(w->first ? &w->last->next : &w->first) = j;
    w->last = j;
    pthread_cond_broadcast(&w->changed);
    pthread_mutex_unlock(&w->lock);
}

hvd_status worker_submit(worker **w, communicator *c, const taken_call *taken, MPI_Request *handle)
{
    if (!*w)
        TRY(start(c, w));
    job *j = calloc(1, sizeof *j);
    if (!j)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    hvd_status status = mpi_checked(PMPI_Grequest_start(query, release, cancel, j, handle));
    if (status != HVD_OK) {
        free(j);
        return status;
    }
    j->taken = *taken;
    j->request = *handle;
    pthread_mutex_lock(&unreleased_lock);
    j->next_unreleased = unreleased;
    unreleased = j;
    pthread_mutex_unlock(&unreleased_lock);
    unfinished++;
    enqueue(*w, j);
    return HVD_OK;
}

bool worker_is_busy(worker *w)
{
    if (!w)
        return false;
    pthread_mutex_lock(&w->lock);
    bool busy = w->first != NULL;
    pthread_mutex_unlock(&w->lock);
    return busy;
}

void worker_wait(worker *w)
{
    if (!w)
        return;
    pthread_mutex_lock(&w->lock);
    while (w->first)
        pthread_cond_wait(&w->changed, &w->lock);
    pthread_mutex_unlock(&w->lock);
}

void worker_stop(worker *w)
{
    if (!w)
        return;
    pthread_mutex_lock(&w->lock);
    w->stopping = true;
    pthread_cond_broadcast(&w->changed);
    pthread_mutex_unlock(&w->lock);
    pthread_join(w->thread, NULL);
    free(w);
}
