#include "src/comm/job.h"

#include "src/base/callback.h"
#include "src/comm/internal.h"
#include "src/comm/rendezvous.h"
#include "src/net/library.h"

#include <stdlib.h>
#include <unistd.h>

static communicator *current;
static bool started_mpi;
static bool all_started_mpi; /* so every rank finalizes it as Halved ends there */
static bool lost_ranks;      /* there has been a final error */

communicator *job_communicator(void)
{
    return current;
}

/* Some ranks may now never come to MPI_Finalize, so this one must not wait for them there. */
static void give_up_on_mpi(void)
{
    started_mpi = false;
    lost_ranks = true;
}

static hvd_status give_up_if_final(hvd_status status)
{
    if (status_is_final(status))
        give_up_on_mpi();
    return status;
}

/* ---- MPI ----------------------------------------------------------------------------------- */

static hvd_status check_not_open(void)
{
    if (current)
        return FAIL(HVD_ERR_STATE, "Halved is already initialised");
    if (net_is_finalized())
        return FAIL(HVD_ERR_STATE, "MPI has been finalized, and cannot start again");
    return HVD_OK;
}

hvd_status job_check_can_open(const char *caller)
{
    TRY(check_not_open());
    return net_is_started() ? HVD_OK
                            : FAIL(HVD_ERR_STATE, "%s needs MPI to have been started", caller);
}

static hvd_status start_mpi(void *unused)
{
    (void)unused;
    return net_start(true);
}

hvd_status job_start_mpi(void)
{
    TRY(check_not_open());
    if (lost_ranks)
        return FAIL(HVD_ERR_STATE, "an earlier call failed for good, so some ranks may never come");
    if (net_is_started())
        return HVD_OK;
    watchdog w = watchdog_start("starting MPI for hvd_init or hvd_serve is waiting for ranks "
                                "that have called neither",
                                time_limits_for_work(settings_own_time_limits(NULL)));
    TRY(watchdog_guard(&w, start_mpi, NULL));
    started_mpi = true;
    return HVD_OK;
}

static hvd_status finalize(void *unused)
{
    (void)unused;
    return net_finalize();
}

/* A rank whose program started MPI may go on with it for as long as it likes. So if there is such a
 * rank, this wait has no limit. */
static hvd_status end_mpi(time_limits limits)
{
    bool ours = started_mpi && !net_is_finalized();
    started_mpi = false;
    if (!ours)
        return HVD_OK;
    watchdog w = watchdog_start("MPI_Finalize, with which Halved ends, is waiting for other ranks",
                                all_started_mpi ? time_limits_for_work(limits) : (time_limits){0});
    return watchdog_guard(&w, finalize, NULL);
}

hvd_status job_end_mpi(void)
{
    return end_mpi(settings_own_time_limits(NULL));
}

/* ---- Shutting down ------------------------------------------------------------------------- */

/* A final error in one set ends the whole job, since ranks outside the set must not wait for this
 * one. */
static hvd_status spread_failure(communicator *all, void *unused)
{
    (void)unused;
    for (const communicator *c = all->next; c && !has_failed(all); c = c->next)
        if (latch_error(&all->failure.status, error_restore(&c->failure)))
            progress_fail(all);
    return all->failure.status;
}

hvd_status job_shutdown(void)
{
    TRY(callback_check_outside());
    communicator *c = current;
    if (!c && started_mpi) /* hvd_init started MPI, and then failed */
        return job_end_mpi();
    if (!c)
        return FAIL(HVD_ERR_STATE, NOT_INITIALISED);
    time_limits limits = settings_time_limits(&c->settings);
    bool sound = comm_locally(c, spread_failure, NULL) == HVD_OK;
    hvd_status status = sound ? comm_agree_to_close(c) : HVD_OK;
    if (status == HVD_ERR_MISMATCH || status == HVD_ERR_ARGUMENT)
        return status;

    sound &= status == HVD_OK;
    hvd_status closed = process_sets_close(c, sound);
    progress_thread_stop(c->runtime);
    if (sound && closed != HVD_OK)
        monitor_tell_failure(&c->monitor, 0, status = closed);
    if (comm_stop_timeline(c) != HVD_OK)
        warning("%s", hvd_last_error());
    async_free_handles(c->runtime); /* last, since nothing may take in a task that it has freed */
    current = NULL;
    if (sound && status == HVD_OK)
        status = comm_close(c);
    if (sound && status == HVD_OK)
        return end_mpi(limits);
    /* The communicator stays allocated, since MPI or a GPU may still be using its buffers. */
    give_up_on_mpi();
    return status;
}

static void shut_down_unasked(void)
{
    if ((current || started_mpi) && job_shutdown() != HVD_OK)
        warning("at exit: %s", hvd_last_error());
}

static void on_finalize(void)
{
    started_mpi = false;
    shut_down_unasked();
}

static hvd_status shut_down_at_finalize(void)
{
    static bool arranged;
    if (!arranged)
        TRY(net_at_finalize(on_finalize));
    arranged = true;
    return HVD_OK;
}

static pid_t rank_process; /* a forked child inherits the exit handlers, but is no rank */

static void on_process_exit(int status, void *unused)
{
    (void)unused;
    if (status == 0 && getpid() == rank_process && !net_is_finalized())
        shut_down_unasked();
}

hvd_status job_shutdown_at_exit(void)
{
    if (net_is_finalized() || (!current && !started_mpi))
        return FAIL(HVD_ERR_STATE, "there is nothing to shut down");
    if (!started_mpi)
        return shut_down_at_finalize();
    rank_process = getpid();
    return on_exit(on_process_exit, NULL) ? FAIL(HVD_ERR_MEMORY, "out of memory") : HVD_OK;
}

/* ---- Opening ------------------------------------------------------------------------------- */

static hvd_status meet(rendezvous *r)
{
    r->owns_mpi = started_mpi;
    hvd_status status = rendezvous_hold(r);
    all_started_mpi = r->all_own_mpi;
    return give_up_if_final(status);
}

static hvd_status open_worker(net_comm ranks, void **out)
{
    communicator *c = NULL;
    TRY(comm_open_among_servers(ranks, &c));
    *out = c;
    return HVD_OK;
}

/* This measures now, because the first coded call may be asynchronous, and cannot stop to. */
static hvd_status measure_or_close(communicator *c)
{
    hvd_status status = comm_measure(c);
    if (status == HVD_OK || has_failed(c))
        return status;
    c->transports.servers.ending = status;
    TRY(comm_close(c));
    return status;
}

hvd_status job_open(net_comm ranks)
{
    rendezvous r = {.ranks = ranks, .open = open_worker};
    TRY(meet(&r));
    TRY(give_up_if_final(measure_or_close(r.opened)));
    current = r.opened;
    /* Servers leave only at a shutdown. Without one, MPI_Finalize would wait for them for ever. */
    if (current->transports.servers.count > 0 && shut_down_at_finalize() != HVD_OK)
        warning("%s", hvd_last_error());
    const char *path = current->settings.timeline;
    if (path && comm_start_timeline(current, path) != HVD_OK)
        warning("%s", hvd_last_error());
    return HVD_OK;
}

hvd_status job_serve(net_comm ranks, hvd_status (*open)(net_comm ranks, void **server),
                     hvd_status (*run)(void *server))
{
    rendezvous r = {.ranks = ranks, .serves = true, .open = open};
    TRY(meet(&r));
    return give_up_if_final(run(r.opened));
}
