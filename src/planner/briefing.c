#include "src/planner/briefing.h"

#include "src/transport/checked.h"

#include <limits.h>
#include <pthread.h>

#define ASSUMED_LINK 1.25e9 /* bytes a second */

hvd_status briefing_stated(MPI_Comm comm, const settings *s, profile *out)
{
    *out = profile_typical(1, 1, false);
    out->cluster.add = PROFILE_ASSUMED_ADDING;
    out->cluster.network.bandwidth = ASSUMED_LINK;
    if (s->profile) {
        int rank = 0;
        TRY_MPI(PMPI_Comm_rank(comm, &rank));
        TRY(fail_together(comm, rank == 0 ? profile_load(s->profile, out) : HVD_OK));
        TRY_MPI(PMPI_Bcast(out, sizeof *out, MPI_BYTE, 0, comm));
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

static hvd_status measure(MPI_Comm comm, const topology *found, const settings *s, profile *out)
{
    MPI_Comm quiet = MPI_COMM_NULL; /* calls may be in flight on the other */
    TRY_MPI(PMPI_Comm_split(comm, 0, 0, &quiet));
    survey taken;
    hvd_status status = survey_take(quiet, found, s, (const char *const[]){NULL}, &taken);
    if (status != HVD_ERR_TRANSPORT)
        PMPI_Comm_free(&quiet);
    *out = taken.profile;
    return status;
}

hvd_status briefing_measured(MPI_Comm comm, const topology *found, const settings *s, profile *out)
{
    int teller = recall(out) ? found->layout.rank : INT_MAX;
    TRY_MPI(PMPI_Allreduce(MPI_IN_PLACE, &teller, 1, MPI_INT, MPI_MIN, comm));
    if (teller == INT_MAX)
        TRY(measure(comm, found, s, out));
    else
        TRY_MPI(PMPI_Bcast(out, sizeof *out, MPI_BYTE, teller, comm));
    if (found->layout.nodes > 1) /* one node says nothing of the network */
        remember(out);
    return HVD_OK;
}
