/* hvd.h and hvd_mpi.h: the life of the default communicator. */
#include "src/api/current.h"
#include "src/api/internal.h"
#include "src/comm/rendezvous.h"
#include "src/config/time_limits.h"
#include "src/device/device.h"
#include "src/net/checked.h"

#include <hvd_mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static communicator *current;
static uint64_t life;
static bool started_mpi;
static bool all_started_mpi; /* so every rank finalizes it as Halved ends there */
static bool lost_ranks;      /* a communicator ended in a final error */

communicator *comm_if_any(void)
{
    return current;
}

communicator *comm_default(void)
{
    if (!current)
        error_set("Halved is not initialised: call hvd_init first");
    return current;
}

uint64_t comm_life(void)
{
    return life;
}

static hvd_status check_can_init(bool *mpi_running)
{
    int initialized = 0;
    int finalized = 0;
    PMPI_Initialized(&initialized);
    PMPI_Finalized(&finalized);
    *mpi_running = initialized;
    if (current)
        return FAIL(HVD_ERR_STATE, "Halved is already initialised");
    if (finalized)
        return FAIL(HVD_ERR_STATE, "MPI has been finalized, and cannot start again");
    return HVD_OK;
}

static hvd_status check_communicator(MPI_Comm comm, const char *caller)
{
    bool mpi_running = false;
    TRY(check_can_init(&mpi_running));
    if (!mpi_running)
        return FAIL(HVD_ERR_STATE, "%s needs MPI to have been started", caller);
    if (comm == MPI_COMM_NULL)
        return REFUSE("the communicator is MPI_COMM_NULL");
    int inter = 0;
    TRY_MPI(PMPI_Comm_test_inter(comm, &inter));
    return inter ? REFUSE("the communicator is an intercommunicator") : HVD_OK;
}

/* After a final error some ranks may never come to MPI_Finalize. */
static hvd_status noted(hvd_status status)
{
    if (status_is_final(status)) {
        started_mpi = false;
        lost_ranks = true;
    }
    return status;
}

static hvd_status meet(rendezvous *r)
{
    r->owns_mpi = started_mpi;
    hvd_status status = rendezvous_hold(r);
    all_started_mpi = r->all_own_mpi;
    return noted(status);
}

/* The first coded call may be asynchronous, and too late to measure in. */
static hvd_status measure_or_close(communicator *c)
{
    hvd_status status = comm_measure(c);
    if (status == HVD_OK || c->failure != HVD_OK)
        return status;
    c->servers.ending = status;
    TRY(comm_close(c));
    return status;
}

static hvd_status shut_down_at_finalize(void);

hvd_status hvd_init_comm(MPI_Comm comm)
{
    TRY(check_communicator(comm, "hvd_init_comm"));
    life++;
    rendezvous r = {.comm = comm};
    TRY(meet(&r));
    TRY(noted(measure_or_close(r.worker)));
    current = r.worker;
    /* Servers leave only at a shutdown, so MPI_Finalize would wait for them for ever without one.
     */
    if (current->servers.count > 0 && shut_down_at_finalize() != HVD_OK)
        warning("%s", hvd_last_error());
    const char *path = current->settings.timeline;
    if (path && comm_open_timeline(current, (void *)path) != HVD_OK)
        warning("%s", hvd_last_error());
    return HVD_OK;
}

static hvd_status start_mpi(void *unused)
{
    (void)unused;
    int provided = 0;
    return mpi_checked(PMPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided));
}

static hvd_status start_mpi_if_needed(void)
{
    bool mpi_running = false;
    TRY(check_can_init(&mpi_running));
    if (lost_ranks)
        return FAIL(HVD_ERR_STATE, "an earlier call failed for good, so some ranks may never come");
    if (!mpi_running) {
        watchdog w = watchdog_start("starting MPI for hvd_init or hvd_serve is waiting for ranks "
                                    "that have called neither",
                                    time_limits_for_work(settings_own_time_limits(NULL)));
        TRY(watchdog_guard(&w, start_mpi, NULL));
        started_mpi = true;
    }
    return HVD_OK;
}

hvd_status hvd_init(void)
{
    TRY(start_mpi_if_needed());
    return hvd_init_comm(MPI_COMM_WORLD);
}

static hvd_status end_mpi(void *unused)
{
    (void)unused;
    return mpi_checked(PMPI_Finalize());
}

/* Ranks that have started MPI themselves may go on with it for as long as they like. */
static hvd_status finalize_if_ours(time_limits limits)
{
    int finalized = 0;
    PMPI_Finalized(&finalized);
    bool ours = started_mpi && !finalized;
    started_mpi = false;
    if (!ours)
        return HVD_OK;
    watchdog w = watchdog_start("MPI_Finalize, with which Halved ends, is waiting for other ranks",
                                all_started_mpi ? time_limits_for_work(limits) : (time_limits){0});
    return watchdog_guard(&w, end_mpi, NULL);
}

hvd_status hvd_serve_comm(MPI_Comm comm)
{
    TRY(check_communicator(comm, "hvd_serve_comm"));
    rendezvous r = {.comm = comm, .serves = true};
    TRY(meet(&r));
    return noted(server_run(r.server));
}

hvd_status hvd_serve(void)
{
    TRY(start_mpi_if_needed());
    TRY(hvd_serve_comm(MPI_COMM_WORLD));
    return finalize_if_ours(settings_own_time_limits(NULL));
}

/* A final error in one set ends the whole job: ranks outside it must not wait for this one. */
static hvd_status check_sound(communicator *all, void *unused)
{
    (void)unused;
    for (const communicator *c = all->next; c && all->failure == HVD_OK; c = c->next) {
        if (c->failure != HVD_OK) {
            all->failure = FAIL(c->failure, "%s", c->failure_text);
            coordinator_fail(all);
        }
    }
    return all->failure;
}

hvd_status hvd_shutdown(void)
{
    if (!current && started_mpi) /* hvd_init started MPI, and then failed */
        return finalize_if_ours(settings_own_time_limits(NULL));
    communicator *c = comm_default();
    if (!c)
        return HVD_ERR_STATE;

    time_limits limits = settings_time_limits(&c->settings);
    bool sound = comm_locally(c, check_sound, NULL) == HVD_OK;
    hvd_status status = sound ? comm_agree_to_close(c) : HVD_OK;
    if (status == HVD_ERR_MISMATCH || status == HVD_ERR_ARGUMENT)
        return status;
    sound &= status == HVD_OK;
    hvd_status closed = process_sets_close(c, sound);
    runtime_close(c->runtime);
    if (sound && closed != HVD_OK)
        monitor_tell_failure(&c->monitor, 0, status = closed);
    if (comm_close_timeline(c, NULL) != HVD_OK)
        warning("%s", hvd_last_error());
    current = NULL;
    if (sound && status == HVD_OK)
        status = comm_close(c);
    if (status != HVD_OK || !sound) {
        /* The communicator stays allocated: MPI or a GPU may still be using its buffers. */
        started_mpi = false;
        lost_ranks = true;
        return status;
    }
    return finalize_if_ours(limits);
}

static pid_t leaving; /* a forked child inherits the exit handlers, but is no rank */

static void shut_down_unasked(void)
{
    if ((current || started_mpi) && hvd_shutdown() != HVD_OK)
        warning("at exit: %s", hvd_last_error());
}

static void on_process_exit(int status, void *unused)
{
    (void)unused;
    int finalized = 0;
    if (status == 0 && getpid() == leaving && PMPI_Finalized(&finalized) == MPI_SUCCESS &&
        !finalized)
        shut_down_unasked();
}

/* MPI_Finalize begins by deleting MPI_COMM_SELF's attributes. */
static int on_finalize(MPI_Comm self, int key, void *value, void *unused)
{
    (void)self, (void)key, (void)value, (void)unused;
    started_mpi = false;
    shut_down_unasked();
    return MPI_SUCCESS;
}

static hvd_status shut_down_at_finalize(void)
{
    static bool arranged;
    if (arranged)
        return HVD_OK;
    int key = 0;
    TRY_MPI(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, NULL));
    TRY_MPI(PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL));
    arranged = true;
    return mpi_checked(PMPI_Comm_free_keyval(&key));
}

hvd_status hvd_internal_shutdown_at_exit(void)
{
    int finalized = 0;
    PMPI_Finalized(&finalized);
    if (finalized || (!current && !started_mpi))
        return FAIL(HVD_ERR_STATE, "there is nothing to shut down");
    if (started_mpi) {
        leaving = getpid();
        return on_exit(on_process_exit, NULL) ? FAIL(HVD_ERR_MEMORY, "out of memory") : HVD_OK;
    }
    return shut_down_at_finalize();
}

int hvd_internal_cuda_built(void)
{
    return strcmp(device_support(), "none") != 0;
}
