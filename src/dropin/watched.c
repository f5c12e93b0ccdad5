#include "src/dropin/watched.h"

#include "src/base/clock.h"
#include "src/dropin/call_stats.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <utlist.h>

enum { IDUP = -1 };

typedef struct watched {
    struct watched *prev, *next;
    MPI_Request handle;
    int row; /* of the report, or IDUP */
    size_t bytes;
    const waiting *awaited_in; /* the wait or test that has it now, or NULL */
    int index;                 /* among the requests of that */
} watched;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static watched *all;
static atomic_int watching, idups;
static atomic_bool reported, all_known;

idup_state idups_state(void)
{
    return idups ? IDUPS_PENDING : all_known ? IDUPS_NONE : IDUPS_UNKNOWN;
}

void watched_are_reported(void)
{
    reported = all_known = true;
}

static watched *find(MPI_Request handle)
{
    watched *found = NULL;
    DL_SEARCH_SCALAR(all, found, handle, handle);
    return found;
}

static void drop(watched *each)
{
    DL_DELETE(all, each);
    watching--;
    idups -= each->row == IDUP;
    free(each);
}

/* A known request that is being awaited has ended on another thread, and MPI has given its handle
 * out again. */
static bool add(MPI_Request handle, int row, size_t bytes)
{
    watched *added = malloc(sizeof *added);
    if (!added)
        return false;
    *added = (watched){.handle = handle, .row = row, .bytes = bytes};
    pthread_mutex_lock(&lock);
    watched *known = find(handle);
    DL_PREPEND(all, added);
    watching++;
    idups += row == IDUP;
    if (known && !known->awaited_in)
        drop(known);
    pthread_mutex_unlock(&lock);
    return true;
}

void watched_add_idup(const void *handle)
{
    if (!add(*(const MPI_Request *)handle, IDUP, NOT_RESTARTED))
        all_known = false;
}

void watched_add_sum(MPI_Request handle, int row, size_t bytes)
{
    if (reported) /* or else nobody would tell of its end */
        add(handle, row, bytes);
}

void watched_started(int count, const MPI_Request *requests)
{
    if (!watching)
        return;
    pthread_mutex_lock(&lock);
    for (int i = 0; i < count; i++) {
        const watched *found = find(requests[i]);
        if (found && found->bytes != NOT_RESTARTED)
            call_stats_add_to_row(found->row, 1, found->bytes, 0);
    }
    pthread_mutex_unlock(&lock);
}

void watched_before_waiting(waiting *w)
{
    if (!watching)
        return;
    pthread_mutex_lock(&lock);
    for (int i = 0; i < w->count; i++) {
        watched *found = find(((MPI_Request *)w->requests)[i]);
        if (found) {
            found->awaited_in = w;
            found->index = i;
            w->has_watched = true;
        }
    }
    pthread_mutex_unlock(&lock);
    w->began = w->has_watched ? seconds_now() : 0;
}

/* The whole wait counts for the largest of its sums, which is likely to have ended last. */
void watched_after_waiting(const waiting *w)
{
    if (!w->has_watched)
        return;
    int row = IDUP;
    watched *each = NULL, *next = NULL;
    pthread_mutex_lock(&lock);
    DL_FOREACH_SAFE(all, each, next)
    {
        if (each->awaited_in != w)
            continue;
        each->awaited_in = NULL;
        if (each->row != IDUP)
            row = row == IDUP ? each->row : call_stats_larger_row(row, each->row);
        if (((MPI_Request *)w->requests)[each->index] == MPI_REQUEST_NULL)
            drop(each);
    }
    pthread_mutex_unlock(&lock);
    if (row != IDUP)
        call_stats_add_to_row(row, 0, 0, seconds_now() - w->began);
}
