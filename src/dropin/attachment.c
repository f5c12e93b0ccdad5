#include "src/dropin/attachment.h"

#include "src/dropin/deferred.h"
#include "src/dropin/grequest.h"
#include "src/dropin/inherit.h"
#include "src/net/native.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Each Halved communicator takes scratch, and up to two of MPI's few thousand context ids. */
enum { MAX_COMMUNICATORS = 32 };

const char NO_COMMUNICATOR[] = "no communicator";

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* never held during a call to MPI */
static attachment *live;
static attachment *leaving; /* freed by the program, but not yet by Halved */
static atomic_int communicators;
static atomic_int key = MPI_KEYVAL_INVALID;
static atomic_bool finalized;
static _Atomic(attachment *) of_world; /* MPI_COMM_WORLD is never freed, so it needs no attribute */

bool attachments_possible(void)
{
    return !finalized && world_is_running();
}

attachment *attachment_find(MPI_Comm comm)
{
    if (key == MPI_KEYVAL_INVALID || finalized || comm == MPI_COMM_NULL)
        return NULL;
    if (comm == MPI_COMM_WORLD)
        return of_world;
    attachment *a = NULL;
    int found = 0;
    return PMPI_Comm_get_attr(comm, key, &a, &found) == MPI_SUCCESS && found ? a : NULL;
}

/* ---- Releasing ----------------------------------------------------------------------------- */

static void push(attachment **list, attachment *a)
{
    pthread_mutex_lock(&lock);
    a->next = *list;
    *list = a;
    pthread_mutex_unlock(&lock);
}

/* Takes the attachment of `comm` off the list, or any if that is MPI_COMM_NULL. */
static attachment *take_live(MPI_Comm comm)
{
    pthread_mutex_lock(&lock);
    attachment **link = &live;
    while (*link && comm != MPI_COMM_NULL && (*link)->comm != comm)
        link = &(*link)->next;
    attachment *a = *link;
    if (a)
        *link = a->next;
    pthread_mutex_unlock(&lock);
    if (a && a == of_world)
        of_world = NULL;
    return a;
}

/* Frees what it can without waiting, and leaves the rest to free_released. A non-blocking sum may
 * outlast its communicator, and the other ranks may not even have started it. */
static void release(attachment *a)
{
    if (worker_is_busy(a->worker)) {
        push(&leaving, a);
        return;
    }
    worker_stop(a->worker);
    deferred_forget(a);
    communicators -= a->halved != NULL;
    /* After a final error `halved` stays allocated: MPI or a GPU may still use its buffers. */
    a->left = a->halved && comm_failure(a->halved) == HVD_OK && comm_leave(a->halved) == HVD_OK;
    if (!a->timed_out) /* a set-up that timed out may still be reading them */
        settings_free(&a->settings);
    free(a->node_map);
    if (a->left)
        push(&leaving, a);
    else
        free(a);
}

/* Frees the Halved communicators that all ranks have left. Returns false if `leaving` was empty. */
static bool free_released(void)
{
    pthread_mutex_lock(&lock);
    attachment *all = leaving;
    leaving = NULL;
    pthread_mutex_unlock(&lock);
    bool any = all != NULL;
    while (all) {
        attachment *a = all;
        all = a->next;
        bool freed = false;
        if (!a->left)
            release(a);
        else if (comm_left(a->halved, &freed) != HVD_OK || freed)
            free(a);
        else
            push(&leaving, a);
    }
    return any;
}

/* This runs when MPI_Finalize deletes MPI_COMM_WORLD's attributes. MPI_COMM_SELF's would be too
 * early, since the program's own callbacks there may still sum, or another rank may be waiting for
 * them. MPICH still works at this point, and warns of unreceived messages, so they are drained.
 * Open MPI has already shut down, and ignores them. */
static void finalize(void)
{
    if (atomic_exchange(&finalized, true) || !world_is_running())
        return;
    for (attachment *a; (a = take_live(MPI_COMM_NULL));)
        release(a);
    while (free_released())
        sched_yield();
}

static int on_world_deleted(MPI_Comm world, int unused_key, void *value, void *unused)
{
    (void)world, (void)unused_key, (void)value, (void)unused;
    finalize();
    return MPI_SUCCESS;
}

/* MPI_Finalize begins with this, and no thread may be inside MPI from then on. */
static int on_self_deleted(MPI_Comm self, int unused_key, void *value, void *unused)
{
    (void)self, (void)unused_key, (void)value, (void)unused;
    grequest_wait_for_completions();
    deferred_finish();
    return MPI_SUCCESS;
}

static void release_any_on(MPI_Comm comm)
{
    attachment *a = finalized ? NULL : take_live(comm);
    if (a)
        release(a);
}

/* MPICH calls this only when a communicator's last request ends, which is at another point of the
 * program on each rank. */
static int on_deleted(MPI_Comm comm, int unused_key, void *value, void *unused)
{
    (void)unused_key, (void)value, (void)unused;
    release_any_on(comm);
    return MPI_SUCCESS;
}

void attachment_remove(attachment *a)
{
    if (a->comm == MPI_COMM_WORLD)
        release_any_on(a->comm);
    else
        PMPI_Comm_delete_attr(a->comm, key);
}

/* ---- Attaching ----------------------------------------------------------------------------- */

bool call_at_end_of(MPI_Comm comm, MPI_Comm_delete_attr_function *callback)
{
    int once = MPI_KEYVAL_INVALID;
    return !PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, callback, &once, NULL) &&
           !PMPI_Comm_set_attr(comm, once, NULL) && !PMPI_Comm_free_keyval(&once);
}

static void make_key(void)
{
    int made = MPI_KEYVAL_INVALID;
    if (call_at_end_of(MPI_COMM_SELF, on_self_deleted) &&
        call_at_end_of(MPI_COMM_WORLD, on_world_deleted) &&
        PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_deleted, &made, NULL) == MPI_SUCCESS)
        key = made;
}

hvd_status attachment_add(const attachment *draft, attachment **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    if (key == MPI_KEYVAL_INVALID)
        return FAIL(HVD_ERR_MEMORY, "MPI has no attribute key to give");
    /* An attribute that is set from a callback of MPI_Comm_free is never deleted. That shows only
     * when MPI gives out the same handle again. */
    release_any_on(draft->comm);
    free_released();

    attachment *a = malloc(sizeof *a);
    if (!a)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    *a = *draft;
    if (a->comm == MPI_COMM_WORLD) {
        of_world = a;
    } else if (PMPI_Comm_set_attr(a->comm, key, a) != MPI_SUCCESS) {
        free(a);
        return FAIL(HVD_ERR_MEMORY, "MPI has no room for an attribute");
    }
    push(&live, *out = a);
    return HVD_OK;
}

bool attachments_have_room(void)
{
    free_released();
    return communicators < MAX_COMMUNICATORS;
}

void attachment_give_comm(attachment *a, communicator *opened)
{
    a->halved = opened;
    communicators++;
}
