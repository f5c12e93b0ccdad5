#include "src/dropin/idups.h"

#include "src/dropin/request_array.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct idup {
    MPI_Request request;
    const void *awaited_in; /* the requests of the wait or test that has it now, or NULL */
    int index;
    struct idup *next;
} idup;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static idup *pending;
static atomic_bool any_pending, all_known;

idup_state idups_state(void)
{
    return any_pending ? IDUPS_PENDING : all_known ? IDUPS_NONE : IDUPS_UNKNOWN;
}

void idups_are_reported(void)
{
    all_known = true;
}

static idup *find(MPI_Request request)
{
    idup *found = pending;
    while (found && found->request != request)
        found = found->next;
    return found;
}

/* A profiler passes the call on under its PMPI_ name, so it may be reported twice. A request that
 * is being awaited has ended on another thread, and MPI has given its handle out again. */
void hvd_internal_idup_started(const void *request)
{
    MPI_Request started = request_at(request, 0, false);
    pthread_mutex_lock(&lock);
    const idup *known = find(started);
    if (!known || known->awaited_in) {
        idup *added = malloc(sizeof *added);
        if (added) {
            *added = (idup){.request = started, .next = pending};
            pending = added;
            any_pending = true;
        } else {
            all_known = false;
        }
    }
    pthread_mutex_unlock(&lock);
}

bool hvd_internal_idups_awaited(int count, const void *requests, bool fortran)
{
    if (!any_pending || !requests)
        return false;
    bool any = false;
    pthread_mutex_lock(&lock);
    for (int i = 0; i < count; i++) {
        idup *found = find(request_at(requests, i, fortran));
        if (found) {
            found->awaited_in = requests;
            found->index = i;
            any = true;
        }
    }
    pthread_mutex_unlock(&lock);
    return any;
}

void hvd_internal_idups_collect(const void *requests, bool fortran)
{
    pthread_mutex_lock(&lock);
    for (idup **link = &pending, *each; (each = *link);) {
        if (each->awaited_in != requests) {
            link = &each->next;
        } else if (request_at(requests, each->index, fortran) != MPI_REQUEST_NULL) {
            each->awaited_in = NULL;
            link = &each->next;
        } else {
            *link = each->next;
            free(each);
        }
    }
    any_pending = pending != NULL;
    pthread_mutex_unlock(&lock);
}
