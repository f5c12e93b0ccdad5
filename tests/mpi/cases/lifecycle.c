/* Starting, stopping, and whose MPI it is. */
#include "tests/mpi/trial.h"

#include <hvd_mpi.h>
#include <pthread.h>

static void check_not_running(void)
{
    hvd_statistics stats = HVD_STATISTICS_INIT;
    CHECK_STATUS(hvd_allreduce(NULL, NULL, 0, HVD_FLOAT32, HVD_SUM, NULL), HVD_ERR_STATE);
    CHECK_CONTAINS(hvd_last_error(), "hvd_init");
    CHECK_STATUS(hvd_barrier(NULL), HVD_ERR_STATE);
    CHECK_STATUS(hvd_stats(&stats), HVD_ERR_STATE);
    CHECK_STATUS(hvd_shutdown(), HVD_ERR_STATE);
    CHECK(hvd_rank() == -1 && hvd_local_rank() == -1 && hvd_cross_rank() == -1);
    CHECK(hvd_size() == -1 && hvd_local_size() == -1 && hvd_cross_size() == -1);
}

static bool mpi_is_finalized(void)
{
    int finalized;
    MPI_Finalized(&finalized);
    return finalized;
}

CASE(lifecycle, again_and_again_under_the_callers_mpi)
{
    for (int round = 0; round < 3; round++) {
        check_not_running();
        START();
        CHECK_STATUS(hvd_init(), HVD_ERR_STATE);
        CHECK_STATUS(hvd_init_comm(world.comm), HVD_ERR_STATE);
        check_usable();
        CHECK_OK(hvd_shutdown());
        CHECK(!mpi_is_finalized());
    }
}

CASE(lifecycle, on_a_split_communicator)
{
    CHECK_STATUS(hvd_init_comm(MPI_COMM_NULL), HVD_ERR_ARGUMENT);
    int half = world.rank % 2;
    MPI_Comm mine, given;
    MPI_Comm_split(MPI_COMM_WORLD, half, -world.rank, &mine);
    MPI_Comm_dup(mine, &given);
    world_use(mine);
    CHECK_OK(hvd_init_comm(given));
    memory_attach();
    MPI_Comm_free(&given);
    CHECK(hvd_rank() == world.rank && hvd_size() == world.size);
    /* The halves make different calls at the same time. */
    for (int i = 0; i <= half; i++)
        trial_run((trial){.count = 30000 + half, .op = HVD_AVERAGE});
    stop();
    world_use(MPI_COMM_WORLD);
    MPI_Comm_free(&mine);
}

static void *use_and_fail(void *unused)
{
    memory_attach();
    check_usable();
    trial_run((trial){.options.codec = "elsewhere", .status = HVD_ERR_ARGUMENT});
    return unused;
}

/* The launch picks the level. */
CASE(lifecycle, at_the_callers_thread_level)
{
    int level;
    MPI_Query_thread(&level);
    start("HVD_NODE_MAP=rank");
    trial_run((trial){.count = 50000});
    if (level < MPI_THREAD_SERIALIZED)
        return;
    trial_run((trial){.options.codec = "on this thread", .status = HVD_ERR_ARGUMENT});
    pthread_t other;
    CHECK(pthread_create(&other, NULL, use_and_fail, NULL) == 0 && pthread_join(other, NULL) == 0);
    CHECK_CONTAINS(hvd_last_error(), "on this thread");
}

CASE_BEFORE_MPI(own_mpi, is_started_and_finalized)
{
    check_not_running();
    CHECK_STATUS(hvd_init_comm(MPI_COMM_WORLD), HVD_ERR_STATE);
    START();
    world_use(MPI_COMM_WORLD);
    int level;
    MPI_Query_thread(&level);
    CHECK(level == MPI_THREAD_MULTIPLE);
    check_usable();
    CHECK_OK(hvd_shutdown());
    CHECK(mpi_is_finalized());
    CHECK_STATUS(hvd_init(), HVD_ERR_STATE);
    check_not_running();
}
