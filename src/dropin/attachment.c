#include "src/dropin/attachment.h"

#include "src/base/float_mode.h"
#include "src/base/hash.h"
#include "src/dropin/inherit.h"
#include "src/transport/checked.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* never held during a call to MPI */
static attachment *live;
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
    /* After a final error the context stays allocated: MPI or a GPU may still use its buffers. */
    if (a->context && context_farewell(a->context) == HVD_OK)
        context_close(a->context);
    settings_free(&a->settings);
    free(a->node_map);
    free(a);
    return MPI_SUCCESS;
}

/* Closing blocks, and threads may have opened contexts in another order on each rank. */
static MPI_Comm next_to_close(void)
{
    pthread_mutex_lock(&lock);
    const attachment *first = live;
    for (const attachment *a = live; a; a = a->next)
        if (a->order < first->order)
            first = a;
    MPI_Comm comm = first ? first->comm : MPI_COMM_NULL;
    pthread_mutex_unlock(&lock);
    return comm;
}

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, while all of MPI still works. */
static int detach_all(MPI_Comm self, int unused_key, void *value, void *unused)
{
    (void)self, (void)unused_key, (void)value, (void)unused;
    finalizing = true;
    for (MPI_Comm comm; (comm = next_to_close()) != MPI_COMM_NULL;)
        if (PMPI_Comm_delete_attr(comm, key) != MPI_SUCCESS)
            break;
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
    pthread_mutex_lock(&lock);
    a->next = live;
    live = a;
    pthread_mutex_unlock(&lock);
    return HVD_OK;
}

hvd_status attachment_make(MPI_Comm comm, attachment **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int initialized = 0, finalized = 0, inter = 0;
    *out = NULL;
    PMPI_Initialized(&initialized);
    PMPI_Finalized(&finalized);
    if (!initialized || finalized || finalizing)
        return HVD_OK;
    TRY_MPI(PMPI_Comm_test_inter(comm, &inter));
    pthread_once(&once, make_keys);

    attachment *a = calloc(1, sizeof *a);
    hvd_status attached = attach(comm, a);
    hvd_status status = inter ? attached : fail_together(comm, attached);
    if (attached != HVD_OK) {
        free(a);
        return status;
    }
    a->inter = inter;
    if (status == HVD_OK && !inter)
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
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t lot = hash_word(hash_word(hash_word(0, (uintptr_t)a), getpid()), now.tv_nsec);
    int64_t least[] = {(int64_t)(lot >> 1), level == MPI_THREAD_MULTIPLE};
    TRY_MPI(PMPI_Allreduce(MPI_IN_PLACE, least, 2, MPI_INT64_T, MPI_MIN, a->comm));
    a->order = (uint64_t)least[0];
    a->threaded = least[1];

    if (!a->node_map)
        TRY(inherit_node_map(a->comm, a->settings.node_map, &a->node_map));
    settings agreed = a->settings;
    if (a->node_map)
        agreed.node_map = a->node_map;
    return context_open_with(a->comm, &agreed, &a->context);
}

hvd_status attachment_open(attachment *a)
{
    if (a->context)
        return HVD_OK;
    float_mode callers = float_mode_enter();
    hvd_status status = open_context(a);
    float_mode_leave(callers);
    return status;
}
