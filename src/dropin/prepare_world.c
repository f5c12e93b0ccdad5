#include "src/dropin/prepare_world.h"

#include "src/dropin/call_stats.h"
#include "src/dropin/inherit.h"
#include "src/dropin/mpi_error.h"
#include "src/dropin/setup.h"
#include "src/dropin/watched.h"
#include "src/net/library.h"
#include "src/net/native.h"

#include <hvd_mpi.h>
#include <stdio.h>

/* A rank without Halved is already running the program. A collective of ours could be matched with
 * one of its own, but a message with the highest tag hardly will be. */
static hvd_status handshake(watchdog *w, int to, int from)
{
    int *highest_tag = NULL, found = 0;
    TRY_MPI(PMPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &highest_tag, &found));
    int tag = found ? *highest_tag : 32767;
    net_request sent, received;
    TRY(net_irecv(net_world(), NULL, 0, from, tag, &received));
    TRY(net_isend(net_world(), NULL, 0, to, tag, &sent));
    TRY(watchdog_wait(w, &received));
    return watchdog_wait(w, &sent);
}

/* A dissemination barrier. Only in the first round does a silent peer prove that it lacks Halved:
 * later it may itself be waiting. So only the first round warns. */
static hvd_status check_all_have_halved(void)
{
    int rank = 0, size = 0;
    TRY_MPI(PMPI_Comm_rank(MPI_COMM_WORLD, &rank));
    TRY_MPI(PMPI_Comm_size(MPI_COMM_WORLD, &size));
    char what[ERROR_TEXT / 2], who[32];
    watchdog w = watchdog_start(what, inherit_time_limits(NULL));
    for (int distance = 1; distance < size; distance *= 2) {
        int from = (rank + size - distance) % size;
        snprintf(who, sizeof who, distance == 1 ? "rank %d" : "another rank", from);
        snprintf(what, sizeof what,
                 "MPI_Init is waiting for %s: it seems that some ranks have not loaded Halved. "
                 "Start every rank with 'hvd run', or have the launcher pass on LD_PRELOAD "
                 "(mpirun -x LD_PRELOAD in Open MPI)",
                 who);
        TRY(handshake(&w, (rank + distance) % size, from));
        w.limits.warning = 0;
    }
    return HVD_OK;
}

int prepare_world(void)
{
    hvd_status status = check_all_have_halved();
    if (status != HVD_OK)
        return mpi_error_raise(MPI_COMM_WORLD, status);
    watched_are_reported();
    int code = hvd_mpi_prepare(MPI_COMM_WORLD);
    const attachment *world = attachment_find(MPI_COMM_WORLD);
    if (code != MPI_SUCCESS)
        return code;
    if (world && world->halved)
        setup_adopt_for_job(world);
    call_stats_cover_job(world ? world->halved : NULL);
    return MPI_SUCCESS;
}
