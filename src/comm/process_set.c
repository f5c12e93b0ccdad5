/* Process sets. Every rank has a record of each, and its members have a communicator for it, which
 * the default communicator's runtime drives. Of a private set only the members have a record. */
#include "src/base/hash.h"
#include "src/comm/internal.h"
#include "src/net/bootstrap.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAP_ENTRY = 12 }; /* characters for a node's number and a comma */

/* Private sets are numbered from here on, so that the others have the same numbers on all ranks. */
enum { FIRST_PRIVATE_SET = 1000000000 };

typedef struct process_set {
    struct process_set *next;
    hvd_process_set id;
    int size;
    bool is_private;
    communicator *comm; /* NULL on a rank that is not a member */
    int *ranks;         /* until the communicator has them */
    char *node_map;
} process_set;

/* A copy, whose id is 0 if there is no such set. */
static process_set look_up(communicator *all, hvd_process_set id)
{
    pthread_mutex_lock(&all->runtime->submit_lock);
    process_set *s = all->runtime->sets;
    while (s && s->id != id)
        s = s->next;
    process_set found = s ? *s : (process_set){0};
    pthread_mutex_unlock(&all->runtime->submit_lock);
    return found;
}

hvd_status comm_of_set(communicator *all, hvd_process_set set, communicator **out)
{
    process_set found = look_up(all, set);
    if (!(*out = found.comm))
        return REFUSE(
            found.id ? "this rank is not in process set %d" : "there is no process set %d", set);
    return HVD_OK;
}

int comm_set_size(communicator *all, hvd_process_set set)
{
    return look_up(all, set).size;
}

communicator *comm_next(const communicator *c)
{
    return c->next;
}

const int *comm_members(const communicator *c)
{
    return c->members;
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

/* NCCL and CUDA-aware MPI are left to the default communicator, since two users of them at once can
 * deadlock. */
static hvd_status open_communicator(communicator *all, net_comm members, process_set *s)
{
    settings agreed = all->settings;
    agreed.node_map = s->node_map;
    agreed.nccl = agreed.cuda_aware = CHOICE_OFF;
    TRY(comm_open_within(all, members, &agreed, &s->comm));
    s->comm->topology.crowded |= all->topology.crowded;
    s->comm->members = s->ranks;
    s->ranks = NULL;
    return HVD_OK;
}

static hvd_status add_to_runtime(communicator *all, void *set)
{
    runtime *rt = all->runtime;
    process_set *s = set;
    pthread_mutex_lock(&rt->submit_lock);
    s->id = s->is_private ? FIRST_PRIVATE_SET + rt->private_sets_added++ : ++rt->shared_sets_added;
    process_set **link = &rt->sets;
    while (*link)
        link = &(*link)->next;
    *link = s;
    communicator *last = rt->communicators;
    while (last->next)
        last = last->next;
    if ((last->next = s->comm))
        s->comm->set = s->id;
    pthread_mutex_unlock(&rt->submit_lock);
    return HVD_OK;
}

typedef struct addition {
    communicator *all;
    process_set *set;
} addition;

static bool is_member(const communicator *all, const process_set *s)
{
    int rank = comm_net(all).rank;
    return bsearch(&rank, s->ranks, (size_t)s->size, sizeof rank, ascending);
}

static hvd_status open_on_members(void *argument)
{
    communicator *all = ((addition *)argument)->all;
    process_set *s = ((addition *)argument)->set;
    net_comm everyone = comm_net(all);
    net_comm members;
    if (s->is_private)
        TRY(net_subset(everyone, s->ranks, s->size, &members));
    else
        TRY(net_split(everyone, is_member(all, s) ? 0 : NET_NO_COLOUR, everyone.rank, &members));
    hvd_status status = members.size > 0 ? open_communicator(all, members, s) : HVD_OK;
    net_free(&members);
    return s->is_private ? status : fail_together(everyone, status);
}

static hvd_status open_set(communicator *all, process_set *s)
{
    watchdog w = watchdog_start("adding a process set is waiting for a rank that does not answer",
                                limits_for_work(all));
    return watchdog_run(&w, open_on_members, &(addition){all, s}, sizeof(addition));
}

static hvd_status add(communicator *all, void *set)
{
    TRY(open_set(all, set));
    return add_to_runtime(all, set);
}

static hvd_status hand_over(process_set *s, hvd_status added, hvd_process_set *set)
{
    if (added == HVD_OK && set && s)
        *set = s->id;
    else if (added != HVD_ERR_TIMEOUT) /* after which the work may still be using it */
        set_free(s);
    return added; // NOLINT(clang-analyzer-unix.Malloc)
}

hvd_status comm_add_set(communicator *all, const int *ranks, int count, hvd_process_set *set)
{
    process_set *s = NULL;
    hvd_status status = set ? describe(&all->topology.layout, ranks, count, &s)
                            : REFUSE("the place for the set is NULL");
    uint64_t hash = 0;
    for (int i = 0; status == HVD_OK && i < count; i++)
        hash = hash_word(hash, (uint64_t)s->ranks[i]);
    char what[96];
    snprintf(what, sizeof what, "hvd_add_process_set of %d ranks, #%016" PRIx64, count, hash);
    return hand_over(s, comm_together(all, what, status, add, s), set);
}

/* The members wait for one another without the progress lock, since a late one may first need a
 * call that is in flight here. */
hvd_status comm_add_private_set(communicator *all, const int *ranks, int count,
                                hvd_process_set *set)
{
    process_set *s = NULL;
    hvd_status status = describe(&all->topology.layout, ranks, count, &s);
    if (status == HVD_OK && !is_member(all, s))
        status = REFUSE("only its members may add a private process set");
    if (status == HVD_OK) {
        s->is_private = true;
        status = open_set(all, s);
    }
    return hand_over(s, status == HVD_OK ? comm_locally(all, add_to_runtime, s) : status, set);
}

/* ---- Removing ------------------------------------------------------------------------------ */

static hvd_status remove_from_runtime(communicator *all, void *id)
{
    runtime *rt = all->runtime;
    pthread_mutex_lock(&rt->submit_lock);
    process_set **link = &rt->sets;
    while ((*link)->id != *(const hvd_process_set *)id)
        link = &(*link)->next;
    process_set *s = *link;
    *link = s->next;
    for (communicator *c = rt->communicators; s->comm && c; c = c->next)
        if (c->next == s->comm)
            c->next = s->comm->next;
    pthread_mutex_unlock(&rt->submit_lock);
    set_free(s);
    return HVD_OK;
}

/* Ranks outside the set must hear of a failure too. A shutdown tells them by itself. */
static hvd_status spread_failure(communicator *all, void *status)
{
    if (!negotiator_is_closed(&all->negotiator) && !has_failed(all)) {
        all->failure.status = *(const hvd_status *)status;
        progress_fail(all);
    }
    return *(const hvd_status *)status;
}

static hvd_status close_communicator(communicator *all, void *closed)
{
    (void)all;
    return comm_close(closed);
}

/* Closing may wait for other ranks and for the whole GPU, so it goes without the progress lock,
 * unless MPI needs that to keep threads apart. After a final error the communicator stays, since
 * MPI or a GPU may still be using its buffers. */
static hvd_status discard(communicator *all, process_set s)
{
    TRY(comm_locally(all, remove_from_runtime, &s.id));
    if (!s.comm || !negotiator_is_closed(&s.comm->negotiator) || has_failed(s.comm))
        return HVD_OK;
    hvd_status status = all->runtime->mpi_thread_safe
                            ? comm_close(s.comm)
                            : comm_locally(all, close_communicator, s.comm);
    return status == HVD_OK ? HVD_OK : comm_locally(all, spread_failure, &status);
}

/* Its members' agreement to close cannot be taken back, so it is sought only once all ranks have
 * `agreed` to end the set. */
static hvd_status end_set(communicator *all, process_set s, bool agreed)
{
    hvd_status status = s.comm && agreed ? comm_agree_to_close(s.comm) : HVD_OK;
    hvd_status closed = discard(all, s);
    return status == HVD_OK ? closed : status;
}

hvd_status comm_remove_set(communicator *all, hvd_process_set set)
{
    process_set s = look_up(all, set);
    char what[64];
    snprintf(what, sizeof what, "hvd_remove_process_set(%d)", set);
    hvd_status status = s.id ? HVD_OK : REFUSE("there is no process set %d to remove", set);
    if (s.comm && async_has_grouped(s.comm))
        status = FAIL(HVD_ERR_STATE, "process set %d has a call whose group has not ended", set);
    TRY(s.is_private ? status : comm_together(all, what, status, NULL, NULL));
    return end_set(all, s, true);
}

hvd_status process_sets_close(communicator *all, bool agreed)
{
    hvd_status status = HVD_OK;
    while (all->runtime->sets)
        latch_error(&status, end_set(all, *all->runtime->sets, agreed));
    return status;
}
