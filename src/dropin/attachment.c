#include "src/dropin/attachment.h"

#include "src/base/float_mode.h"
#include "src/dropin/inherit.h"
#include "src/transport/checked.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Each takes scratch, and two of the few thousand communicators that an MPI can have. */
enum { MOST_CONTEXTS = 32 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* never held during a call to MPI */
static attachment *live;
static attachment *leaving; /* detached, with contexts that other ranks have yet to leave */
static atomic_int contexts;
static atomic_int key = MPI_KEYVAL_INVALID;
static atomic_bool finalizing;
/* MPI reuses handles, so what a thread remembers holds only until something is detached. */
static atomic_ulong detached;

attachment *attachment_find(MPI_Comm comm)
{
    static _Thread_local struct {
        MPI_Comm comm;
        attachment *found;
        unsigned long detached;
    } latest;
    unsigned long now = detached;
    if (latest.found && latest.comm == comm && latest.detached == now)
        return latest.found;

    attachment *a = NULL;
    int found = 0;
    if (key == MPI_KEYVAL_INVALID || finalizing ||
        PMPI_Comm_get_attr(comm, key, &a, &found) != MPI_SUCCESS || !found)
        return NULL;
    latest.comm = comm;
    latest.detached = now;
    return latest.found = a;
}

/* ---- The end ------------------------------------------------------------------------------- */

static void push(attachment **list, attachment *a)
{
    pthread_mutex_lock(&lock);
    a->next = *list;
    *list = a;
    pthread_mutex_unlock(&lock);
}

/* This must not wait for other ranks: MPICH calls it only when a communicator's last request ends,
 * which is at another point of the program on each rank. */
static int detach(MPI_Comm comm, int unused_key, void *value, void *unused)
{
    (void)comm, (void)unused_key, (void)unused;
    attachment *a = value;
    detached++;
    pthread_mutex_lock(&lock);
    attachment **link = &live;
    while (*link != a)
        link = &(*link)->next;
    *link = a->next;
    pthread_mutex_unlock(&lock);

    worker_stop(a->worker);
    contexts -= a->context != NULL;
    /* After a final error the context stays allocated: MPI or a GPU may still use its buffers. */
    bool left = a->context && a->context->failure == HVD_OK && context_leave(a->context) == HVD_OK;
    settings_free(&a->settings);
    free(a->node_map);
    if (left)
        push(&leaving, a);
    else
        free(a);
    return MPI_SUCCESS;
}

/* Frees the contexts that all ranks have left. Returns whether there were any to look at. */
static bool sweep(void)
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
        if (context_left(a->context, &freed) != HVD_OK || freed)
            free(a);
        else
            push(&leaving, a);
    }
    return any;
}

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, while all of MPI still works. */
static int detach_all(MPI_Comm self, int unused_key, void *value, void *unused)
{
    (void)self, (void)unused_key, (void)value, (void)unused;
    finalizing = true;
    while (live && PMPI_Comm_delete_attr(live->comm, key) == MPI_SUCCESS)
        continue;
    while (sweep())
        sched_yield();
    int freed = key;
    return PMPI_Comm_free_keyval(&freed);
}

/* ---- The beginning ------------------------------------------------------------------------- */

static void make_keys(void)
{
    int at_finalize = MPI_KEYVAL_INVALID, made = MPI_KEYVAL_INVALID;
    if (PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, detach, &made, NULL) ||
        PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, detach_all, &at_finalize, NULL) ||
        PMPI_Comm_set_attr(MPI_COMM_SELF, at_finalize, NULL))
        return;
    PMPI_Comm_free_keyval(&at_finalize);
    key = made;
}

static hvd_status agree_on_settings(MPI_Comm comm, attachment *a)
{
    TRY_MPI(PMPI_Comm_size(comm, &a->ranks));
    float_mode callers = float_mode_enter();
    hvd_status status = settings_load(comm, &a->settings);
    float_mode_leave(callers);
    TRY(status);
    inherit_patience(&a->settings);
    a->settings.stateless = true; /* the calls that it passes to MPI would miss the state */
    ledger_adopt(&a->settings);
    return HVD_OK;
}

static hvd_status attach(MPI_Comm comm, attachment *a)
{
    if (!a)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    if (key == MPI_KEYVAL_INVALID)
        return FAIL(HVD_ERR_TRANSPORT, "MPI has no attribute key to give");
    TRY_MPI(PMPI_Comm_set_attr(comm, key, a));
    a->comm = comm;
    push(&live, a);
    return HVD_OK;
}

/* Spawned or connected processes may not have Halved at all. */
static hvd_status why_declined(MPI_Comm comm, const char **why)
{
    int inter = 0;
    TRY_MPI(PMPI_Comm_test_inter(comm, &inter));
    MPI_Group ours = MPI_GROUP_NULL, world = MPI_GROUP_NULL, strangers = MPI_GROUP_NULL;
    int count = 0;
    TRY_MPI(PMPI_Comm_group(comm, &ours));
    TRY_MPI(PMPI_Comm_group(MPI_COMM_WORLD, &world));
    TRY_MPI(PMPI_Group_difference(ours, world, &strangers));
    TRY_MPI(PMPI_Group_size(strangers, &count));
    if (count > 0)
        PMPI_Group_free(&strangers);
    PMPI_Group_free(&world);
    PMPI_Group_free(&ours);
    *why = inter ? "intercommunicator" : count > 0 ? "ranks of another job" : NULL;
    return HVD_OK;
}

hvd_status attachment_make(MPI_Comm comm, attachment **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int initialized = 0, finalized = 0;
    *out = NULL;
    PMPI_Initialized(&initialized);
    PMPI_Finalized(&finalized);
    if (!initialized || finalized || finalizing)
        return HVD_OK;
    const char *declined = NULL;
    TRY(why_declined(comm, &declined));
    pthread_once(&once, make_keys);

    attachment *a = calloc(1, sizeof *a);
    hvd_status attached = attach(comm, a);
    hvd_status status = declined ? attached : fail_together(comm, attached);
    if (attached != HVD_OK) {
        free(a);
        return status;
    }
    a->declined = declined;
    if (status == HVD_OK && !declined)
        status = agree_on_settings(comm, a);
    if (status == HVD_OK)
        *out = a;
    else
        PMPI_Comm_delete_attr(comm, key);
    return status;
}

static hvd_status open_context(attachment *a)
{
    int level = 0;
    TRY_MPI(PMPI_Query_thread(&level));
    int all[] = {level == MPI_THREAD_MULTIPLE, contexts < MOST_CONTEXTS};
    TRY_MPI(PMPI_Allreduce(MPI_IN_PLACE, all, 2, MPI_INT, MPI_LAND, a->comm));
    a->threaded = all[0];
    if (!all[1]) {
        a->declined = "too many communicators";
        return HVD_OK;
    }
    sweep();

    if (!a->node_map)
        TRY(inherit_node_map(a->comm, a->settings.node_map, &a->node_map));
    settings agreed = a->settings;
    if (a->node_map)
        agreed.node_map = a->node_map;
    hvd_status status = context_open_with(a->comm, &agreed, NULL, &a->context);
    contexts += status == HVD_OK;
    if (status != HVD_ERR_MEMORY)
        return status;
    a->declined = "out of memory";
    return HVD_OK;
}

hvd_status attachment_open(attachment *a)
{
    if (a->context || a->declined)
        return HVD_OK;
    float_mode callers = float_mode_enter();
    hvd_status status = open_context(a);
    float_mode_leave(callers);
    return status;
}
