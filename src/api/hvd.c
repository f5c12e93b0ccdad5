/* hvd.h and hvd_mpi.h: the life of the default context. */
#include "src/api/current.h"
#include "src/api/internal.h"
#include "src/base/float_mode.h"
#include "src/device/device.h"
#include "src/transport/checked.h"

#include <hvd_mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static context *current;
static uint64_t life;
static bool started_mpi;
static bool lost_ranks; /* a context ended in a final error */

context *context_if_any(void)
{
    return current;
}

context *context_default(void)
{
    if (!current)
        error_set("Halved is not initialised: call hvd_init first");
    return current;
}

uint64_t context_life(void)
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

hvd_status hvd_init_comm(MPI_Comm comm)
{
    TRY(check_communicator(comm, "hvd_init_comm"));
    float_mode callers = float_mode_enter();
    hvd_status status = context_open_among_servers(comm, &current);
    float_mode_leave(callers);
    life++;
    lost_ranks |= status_is_final(status);
    const char *path = status == HVD_OK ? current->settings.timeline : NULL;
    if (path && context_open_timeline(current, (void *)path) != HVD_OK)
        warning("%s", hvd_last_error());
    return status;
}

static hvd_status start_mpi_if_needed(void)
{
    bool mpi_running = false;
    TRY(check_can_init(&mpi_running));
    if (lost_ranks)
        return FAIL(HVD_ERR_STATE, "an earlier call failed for good, so some ranks may never come");
    if (!mpi_running) {
        int provided = 0;
        TRY_MPI(PMPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided));
        started_mpi = true;
    }
    return HVD_OK;
}

hvd_status hvd_init(void)
{
    TRY(start_mpi_if_needed());
    return hvd_init_comm(MPI_COMM_WORLD);
}

static hvd_status finalize_if_ours(void)
{
    int finalized = 0;
    PMPI_Finalized(&finalized);
    bool ours = started_mpi && !finalized;
    started_mpi = false;
    return ours ? mpi_checked(PMPI_Finalize()) : HVD_OK;
}

hvd_status hvd_serve_comm(MPI_Comm comm)
{
    TRY(check_communicator(comm, "hvd_serve_comm"));
    return servers_serve(comm);
}

hvd_status hvd_serve(void)
{
    TRY(start_mpi_if_needed());
    TRY(hvd_serve_comm(MPI_COMM_WORLD));
    return finalize_if_ours();
}

/* A final error in one set ends the whole job: ranks outside it must not wait for this one. */
static hvd_status check_sound(context *all, void *unused)
{
    (void)unused;
    for (const context *c = all->next; c && all->failure == HVD_OK; c = c->next) {
        if (c->failure != HVD_OK) {
            all->failure = FAIL(c->failure, "%s", c->failure_text);
            coordinator_fail(all);
        }
    }
    return all->failure;
}

hvd_status hvd_shutdown(void)
{
    if (!current && started_mpi)
        return finalize_if_ours(); /* hvd_init started MPI, and then failed */
    context *c = context_default();
    if (!c)
        return HVD_ERR_STATE;

    bool sound = context_locally(c, check_sound, NULL) == HVD_OK;
    hvd_status status = sound ? context_farewell(c) : HVD_OK;
    if (status == HVD_ERR_MISMATCH || status == HVD_ERR_ARGUMENT)
        return status;
    sound &= status == HVD_OK;
    hvd_status closed = process_sets_close(c, sound);
    runtime_close(c->runtime);
    if (sound && closed != HVD_OK)
        watch_tell_failure(&c->watch, 0, status = closed);
    if (context_close_timeline(c, NULL) != HVD_OK)
        warning("%s", hvd_last_error());
    current = NULL;
    if (sound && status == HVD_OK)
        status = context_close(c);
    if (status != HVD_OK || !sound) {
        /* The context stays allocated: MPI or a GPU may still be using its buffers. */
        started_mpi = false;
        lost_ranks = true;
        return status;
    }
    return finalize_if_ours();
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
    int key = 0;
    TRY_MPI(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, NULL));
    TRY_MPI(PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL));
    return mpi_checked(PMPI_Comm_free_keyval(&key));
}

int hvd_internal_cuda_built(void)
{
    return strcmp(device_support(), "none") != 0;
}
