#include "src/tuner/profile_share.h"

#include "src/net/bootstrap.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#define ASSUMED_LINK 1.25e9 /* bytes a second */

hvd_status profile_stated(net_comm comm, const settings *s, profile *out)
{
    *out = profile_typical(1, 1, false);
    out->cluster.add = PROFILE_ASSUMED_ADDING;
    out->cluster.network.bandwidth = ASSUMED_LINK;
    if (s->profile) {
        TRY(fail_together(comm, comm.rank == 0 ? profile_load(s->profile, out) : HVD_OK));
        TRY(net_broadcast(comm, out, sizeof *out, 0));
    }
    profile_state_link(out, s->link.bytes_per_second, s->link.seconds);
    return HVD_OK;
}

/* A program that makes communicator after communicator must not pay for each. */
static struct {
    pthread_mutex_t lock;
    bool present;
    profile profile;
} earlier = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool recall(profile *out)
{
    pthread_mutex_lock(&earlier.lock);
    bool present = earlier.present;
    *out = earlier.profile;
    pthread_mutex_unlock(&earlier.lock);
    return present;
}

static void remember(const profile *p)
{
    pthread_mutex_lock(&earlier.lock);
    earlier.present = true;
    earlier.profile = *p;
    pthread_mutex_unlock(&earlier.lock);
}

/* What MPI reads and writes, and keeps after a timeout. */
typedef struct shared_profile {
    int root; /* the lowest rank whose process has measured before, or INT_MAX */
    survey taken;
} shared_profile;

static hvd_status share_or_measure(waiter *w, const topology *found, const settings *s,
                                   shared_profile *shared)
{
    profile *p = &shared->taken.profile;
    shared->root = recall(p) ? found->layout.rank : INT_MAX;
    TRY(waiter_allreduce(w, &shared->root, 1, NET_INT_MIN));
    if (shared->root == INT_MAX)
        TRY(survey_take(w, found, s, (const char *const[]){NULL}, &shared->taken));
    else
        TRY(waiter_broadcast(w, p, sizeof *p, shared->root));
    remember(p);
    return HVD_OK;
}

hvd_status profile_measured(monitor *ranks, const topology *found, const settings *s, profile *out)
{
    waiter w = survey_waiter(ranks, s);
    shared_profile *shared = malloc(sizeof *shared);
    hvd_status status =
        waiter_fail_together(&w, shared ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory"));
    if (shared && status == HVD_OK && (status = share_or_measure(&w, found, s, shared)) == HVD_OK)
        *out = shared->taken.profile;
    if (!status_is_final(status))
        free(shared);
    return status; // NOLINT(clang-analyzer-unix.Malloc)
}
