#include "src/dropin/errhandler.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for every change of a handler */

MPI_Errhandler errhandler_suspend(MPI_Comm comm)
{
    MPI_Errhandler saved = MPI_ERRHANDLER_NULL;
    pthread_mutex_lock(&lock);
    if (PMPI_Comm_get_errhandler(comm, &saved) == MPI_SUCCESS)
        PMPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    pthread_mutex_unlock(&lock);
    return saved;
}

void errhandler_restore(MPI_Comm comm, MPI_Errhandler saved)
{
    if (saved == MPI_ERRHANDLER_NULL)
        return;
    pthread_mutex_lock(&lock);
    PMPI_Comm_set_errhandler(comm, saved);
    pthread_mutex_unlock(&lock);
    PMPI_Errhandler_free(&saved);
}

/* ---- MPI_COMM_WORLD ------------------------------------------------------------------------ */

static _Thread_local bool is_working;
static _Atomic(MPI_Errhandler) worlds_handler; /* the program's, which stays allocated */

/* Another thread may meet an error meanwhile, or make a communicator that inherits this handler. */
// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature
static void forward_unless_ours(MPI_Comm *comm, int *code, ...)
{
    if (is_working)
        return;
    PMPI_Comm_set_errhandler(*comm, worlds_handler);
    PMPI_Comm_call_errhandler(*comm, *code);
}

static bool world_has(MPI_Errhandler handler)
{
    MPI_Errhandler current = MPI_ERRHANDLER_NULL;
    if (PMPI_Comm_get_errhandler(MPI_COMM_WORLD, &current) != MPI_SUCCESS)
        return false;
    bool same = current == handler;
    PMPI_Errhandler_free(&current);
    return same;
}

static void put_on_world(MPI_Errhandler ours)
{
    MPI_Errhandler saved = MPI_ERRHANDLER_NULL;
    if (PMPI_Comm_get_errhandler(MPI_COMM_WORLD, &saved) != MPI_SUCCESS)
        return;
    bool returns = saved == MPI_ERRORS_RETURN;
    if (returns || saved == ours || saved == worlds_handler)
        PMPI_Errhandler_free(&saved);
    else
        worlds_handler = saved;
    if (!returns)
        PMPI_Comm_set_errhandler(MPI_COMM_WORLD, ours);
}

void errhandler_suspend_on_world(void (*work)(void *state), void *state)
{
    static MPI_Errhandler ours = MPI_ERRHANDLER_NULL;
    pthread_mutex_lock(&lock);
    if (ours != MPI_ERRHANDLER_NULL ||
        PMPI_Comm_create_errhandler(forward_unless_ours, &ours) == MPI_SUCCESS) {
        put_on_world(ours);
        is_working = true;
        work(state);
        is_working = false;
        if (world_has(ours))
            PMPI_Comm_set_errhandler(MPI_COMM_WORLD, worlds_handler);
    }
    pthread_mutex_unlock(&lock);
}
