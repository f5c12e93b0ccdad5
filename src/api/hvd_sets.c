/* hvd.h: process sets. Each is a communicator of its own, in the default communicator's runtime. */
#include "src/api/current.h"
#include "src/base/hash.h"
#include "src/base/sized.h"
#include "src/config/time_limits.h"
#include "src/net/checked.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAP_ENTRY = 12 };

typedef struct process_set {
    struct process_set *next;
    hvd_process_set id;
    int size;
    communicator *communicator; /* NULL on a rank that is not a member */
    int *ranks;                 /* until the communicator has them */
    char *node_map;
} process_set;

/* Changing these takes both of the runtime's locks. */
static process_set *sets;
static hvd_process_set last_id;

/* A copy, whose id is 0 if there is no such set. */
static process_set look_up(communicator *all, hvd_process_set id)
{
    pthread_mutex_lock(&all->runtime->submit_lock);
    process_set *s = sets;
    while (s && s->id != id)
        s = s->next;
    process_set found = s ? *s : (process_set){0};
    pthread_mutex_unlock(&all->runtime->submit_lock);
    return found;
}

hvd_status comm_for(const hvd_options *options, communicator **out)
{
    if (!(*out = comm_default()))
        return HVD_ERR_STATE;
    /* Options that cannot be read are for the call to refuse, on all ranks. */
    hvd_options read;
    if (!options || SIZED_READ(hvd_options, &read, options) != HVD_OK || read.process_set == 0)
        return HVD_OK;
    process_set found = look_up(*out, read.process_set);
    if (!(*out = found.communicator))
        return REFUSE(found.id ? "this rank is not in process set %d"
                               : "there is no process set %d",
                      read.process_set);
    return HVD_OK;
}

communicator *comm_at(size_t index)
{
    communicator *c = comm_default();
    while (c && index-- > 0)
        c = c->next;
    return c;
}

int hvd_process_set_rank(hvd_process_set set)
{
    communicator *c = NULL;
    return comm_for(HVD_OPTIONS(.process_set = set), &c) == HVD_OK ? c->topology.layout.rank : -1;
}

int hvd_process_set_size(hvd_process_set set)
{
    communicator *all = comm_default();
    int size = all && set ? look_up(all, set).size : hvd_size();
    return size ? size : -1;
}

/* ---- Adding -------------------------------------------------------------------------------- */

static void set_free(process_set *s)
{
    if (s) {
        free(s->ranks);
        free(s->node_map);
    }
    free(s);
}

static int ascending(const void *a, const void *b)
{
    int x = *(const int *)a;
    int y = *(const int *)b;
    return (x > y) - (x < y);
}

/* The members keep the nodes that they have in the default communicator. */
static hvd_status map_nodes(const layout *all, process_set *s)
{
    int *node_of = calloc((size_t)all->size, sizeof *node_of);
    char *end = s->node_map = node_of ? malloc((size_t)s->size * MAP_ENTRY) : NULL;
    for (int node = 0; end && node < all->nodes; node++)
        for (int at = all->first[node]; at < all->first[node + 1]; at++)
            node_of[all->ranks[at]] = node;
    for (int i = 0; end && i < s->size; i++)
        end += sprintf(end, i ? ",%d" : "%d", node_of[s->ranks[i]]);
    free(node_of);
    return end ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory");
}

static hvd_status describe(const layout *all, const int *ranks, int count, process_set **out)
{
    if (!ranks || count < 1 || count > all->size)
        return REFUSE("a process set needs a list of 1 to %d ranks", all->size);
    process_set *s = *out = calloc(1, sizeof *s);
    if (!s || !(s->ranks = malloc((size_t)count * sizeof *ranks)))
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    s->size = count;
    qsort(memcpy(s->ranks, ranks, (size_t)count * sizeof *ranks), (size_t)count, sizeof *ranks,
          ascending);
    for (int i = 0; i < count; i++) {
        if (s->ranks[i] < 0 || s->ranks[i] >= all->size)
            return REFUSE("there is no rank %d among %d", s->ranks[i], all->size);
        if (i > 0 && s->ranks[i] == s->ranks[i - 1])
            return REFUSE("rank %d is listed twice", s->ranks[i]);
    }
    return map_nodes(all, s);
}

/* NCCL and CUDA-aware MPI are the default communicator's: two users of them at once can deadlock.
 */
static hvd_status open_comm(communicator *all, MPI_Comm comm, process_set *s)
{
    settings agreed = all->settings;
    agreed.node_map = s->node_map;
    agreed.nccl = false;
    agreed.cuda_aware = CHOICE_OFF;
    TRY(comm_open_with(comm, &agreed, all->runtime, &s->communicator));
    s->communicator->topology.crowded |= all->topology.crowded;
    s->communicator->members = s->ranks;
    s->ranks = NULL;
    return HVD_OK;
}

static void enlist(communicator *all, process_set *s)
{
    pthread_mutex_lock(&all->runtime->submit_lock);
    s->id = ++last_id;
    process_set **link = &sets;
    while (*link)
        link = &(*link)->next;
    *link = s;
    communicator *last = all;
    while (last->next)
        last = last->next;
    if ((last->next = s->communicator))
        s->communicator->set = s->id;
    pthread_mutex_unlock(&all->runtime->submit_lock);
}

typedef struct addition {
    communicator *all;
    process_set *set;
} addition;

static hvd_status open_on_members(void *argument)
{
    communicator *all = ((addition *)argument)->all;
    process_set *s = ((addition *)argument)->set;
    int rank = all->topology.layout.rank;
    bool member = bsearch(&rank, s->ranks, (size_t)s->size, sizeof rank, ascending);
    MPI_Comm comm = MPI_COMM_NULL;
    TRY_MPI(PMPI_Comm_split(all->comm, member ? 0 : MPI_UNDEFINED, rank, &comm));
    hvd_status status = member ? open_comm(all, comm, s) : HVD_OK;
    if (member)
        PMPI_Comm_free(&comm);
    return fail_together(all->comm, status);
}

static hvd_status add(communicator *all, void *argument)
{
    watchdog w = watchdog_start("adding a process set is waiting for a rank that does not answer",
                                time_limits_for_work(settings_time_limits(&all->settings)));
    TRY(watchdog_run(&w, open_on_members, &(addition){all, argument}, sizeof(addition)));
    enlist(all, argument);
    return HVD_OK;
}

hvd_status hvd_add_process_set(const int *ranks, int count, hvd_process_set *set)
{
    communicator *all = comm_default();
    if (!all)
        return HVD_ERR_STATE;
    process_set *s = NULL;
    hvd_status status = set ? describe(&all->topology.layout, ranks, count, &s)
                            : REFUSE("the place for the set is NULL");
    uint64_t hash = 0;
    for (int i = 0; status == HVD_OK && i < count; i++)
        hash = hash_word(hash, (uint64_t)s->ranks[i]);
    char what[96];
    snprintf(what, sizeof what, "hvd_add_process_set of %d ranks, #%016" PRIx64, count, hash);
    status = comm_together(all, what, status, add, s);
    if (status == HVD_OK && set && s)
        *set = s->id;
    else if (status != HVD_ERR_TIMEOUT) /* or the work may still be using it */
        set_free(s);
    return status; // NOLINT(clang-analyzer-unix.Malloc)
}

/* ---- Removing ------------------------------------------------------------------------------ */

/* After a final error its communicator stays allocated: MPI or a GPU may still be using its
 * buffers. */
static hvd_status discard(communicator *all, void *argument)
{
    pthread_mutex_lock(&all->runtime->submit_lock);
    process_set **link = &sets;
    while ((*link)->id != *(const hvd_process_set *)argument)
        link = &(*link)->next;
    process_set *s = *link;
    *link = s->next;
    for (communicator *c = all; s->communicator && c; c = c->next)
        if (c->next == s->communicator)
            c->next = s->communicator->next;
    pthread_mutex_unlock(&all->runtime->submit_lock);

    bool sound = s->communicator && s->communicator->coordinator.closed &&
                 s->communicator->failure == HVD_OK;
    hvd_status status = sound ? comm_close(s->communicator) : HVD_OK;
    set_free(s);
    /* Ranks outside the set must hear of it too. A shutdown tells them by itself. */
    if (status != HVD_OK && !all->coordinator.closed && all->failure == HVD_OK) {
        all->failure = status;
        coordinator_fail(all);
    }
    return status;
}

static hvd_status nothing(communicator *c, void *argument)
{
    (void)c, (void)argument;
    return HVD_OK;
}

/* A farewell cannot be taken back, so there is one only if all ranks have `agreed` to end it. */
static hvd_status end_set(communicator *all, process_set s, bool agreed)
{
    hvd_status status = s.communicator && agreed ? comm_agree_to_close(s.communicator) : HVD_OK;
    hvd_status closed = comm_locally(all, discard, &s.id);
    return status == HVD_OK ? closed : status;
}

hvd_status hvd_remove_process_set(hvd_process_set set)
{
    communicator *all = comm_default();
    if (!all)
        return HVD_ERR_STATE;
    process_set s = look_up(all, set);
    char what[64];
    snprintf(what, sizeof what, "hvd_remove_process_set(%d)", set);
    hvd_status status = s.id ? HVD_OK : REFUSE("there is no process set %d to remove", set);
    if (s.communicator && runtime_has_grouped(all->runtime, s.communicator))
        status = FAIL(HVD_ERR_STATE, "process set %d has a call whose group has not ended", set);
    TRY(comm_together(all, what, status, nothing, NULL));
    return end_set(all, s, true);
}

hvd_status process_sets_close(communicator *all, bool agreed)
{
    hvd_status status = HVD_OK;
    while (sets)
        latch_error(&status, end_set(all, *sets, agreed));
    last_id = 0;
    return status;
}
