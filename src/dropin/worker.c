#include "src/dropin/worker.h"

#include "src/base/thread.h"
#include "src/dropin/grequest.h"
#include "src/dropin/perform.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <utlist.h>

typedef struct job {
    struct job *prev, *next;
    mpi_call *call;
    grequest *request;
} job;

struct worker {
    attachment *attachment;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    job *queue; /* the first job stays in it while it runs */
    bool stopping;
};

static atomic_int unfinished; /* in all workers */

/* Returns NULL once it is time to stop. */
static job *await_job(worker *w)
{
    pthread_mutex_lock(&w->lock);
    while (!w->queue && !w->stopping)
        pthread_cond_wait(&w->changed, &w->lock);
    job *next = w->queue;
    pthread_mutex_unlock(&w->lock);
    return next;
}

static void *serve(void *argument)
{
    worker *w = argument;
    prctl(PR_SET_NAME, "hvd drop-in");
    for (job *j; (j = await_job(w));) {
        hvd_status status = perform_in_any_case(w->attachment, j->call);
        grequest *r = j->request;
        pthread_mutex_lock(&w->lock);
        DL_DELETE(w->queue, j);
        free(j->call);
        free(j);
        pthread_cond_broadcast(&w->changed);
        pthread_mutex_unlock(&w->lock);
        grequest_complete(r, status);
        unfinished--;
    }
    return NULL;
}

static hvd_status start(attachment *a, worker **out)
{
    worker *w = malloc(sizeof *w);
    if (!w)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    *w = (worker){
        .attachment = a, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    int error = thread_start(&w->thread, serve, w);
    if (error) {
        free(w);
        return FAIL(HVD_ERR_MEMORY, "cannot start a thread: error %d", error);
    }
    *out = w;
    return HVD_OK;
}

hvd_status worker_submit(worker **w, attachment *a, const mpi_call *m)
{
    if (!*w)
        TRY(start(a, w));
    job *j = malloc(sizeof *j);
    mpi_call *kept = mpi_call_keep(m);
    hvd_status status =
        j && kept ? grequest_start(&j->request, m->request) : FAIL(HVD_ERR_MEMORY, "out of memory");
    if (status != HVD_OK) {
        free(kept);
        free(j);
        return status;
    }
    j->call = kept;
    unfinished++;
    pthread_mutex_lock(&(*w)->lock);
    DL_APPEND((*w)->queue, j);
    pthread_cond_broadcast(&(*w)->changed);
    pthread_mutex_unlock(&(*w)->lock);
    return HVD_OK;
}

bool workers_are_busy(void)
{
    return unfinished > 0;
}

bool worker_is_busy(worker *w)
{
    if (!w)
        return false;
    pthread_mutex_lock(&w->lock);
    bool busy = w->queue != NULL;
    pthread_mutex_unlock(&w->lock);
    return busy;
}

void worker_wait(worker *w)
{
    if (!w)
        return;
    pthread_mutex_lock(&w->lock);
    while (w->queue)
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
