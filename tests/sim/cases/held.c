/* CUDA may wait for the whole GPU while the library sets it up. A held call stands for that. */
#include "tests/mpi/tensors.h"
#include "tests/sim/sim.h"

#include <pthread.h>

static const char setting_up[] = "cudaHostAlloc";

CASE(held, set_up_holds_up_no_poll)
{
    START();
    tensor t = tensor_make(0, 3000, HVD_FLOAT32);
    sim_hold(setting_up);
    tensor_submit(&t);
    for (int done = 0; world_sum(sim_is_holding()) < world.size;) {
        CHECK_OK(hvd_poll(t.handle, &done));
        CHECK(!done);
    }
    sim_hold(NULL);
    tensor_finish(&t);
    tensor_free(&t);
}

static void *remove_set(void *set)
{
    CHECK_OK(hvd_remove_process_set(*(hvd_process_set *)set));
    return NULL;
}

/* Needs MPI_THREAD_MULTIPLE. */
CASE(freeing, a_set_holds_up_no_call)
{
    START();
    tensor t = tensor_make(0, 3000, HVD_FLOAT32);
    int ranks[MAX_RANKS];
    for (int rank = 0; rank < world.size; rank++)
        ranks[rank] = rank;
    hvd_process_set set = 0;
    CHECK_OK(hvd_add_process_set(ranks, world.size, &set));
    trial_run((trial){.count = 1000});
    trial_run((trial){.count = 1000, .options.process_set = set});

    pthread_t remover;
    sim_hold("cudaFree");
    CHECK(pthread_create(&remover, NULL, remove_set, &set) == 0);
    while (!sim_is_holding())
        pause_for(0.001);
    int done = 0;
    tensor_submit(&t);
    CHECK_OK(hvd_poll_for(t.handle, 10, &done));
    CHECK(done);
    sim_hold(NULL);
    pthread_join(remover, NULL);
    tensor_finish(&t);
    tensor_free(&t);
}

static void check_timeout(const char *point)
{
    start("HVD_TIMEOUT=1");
    static tensor t; /* after a final error it is never freed */
    t = tensor_make(0, 3000, HVD_FLOAT32);
    sim_hold(world_is_last() ? point : NULL);
    CHECK_STATUS(tensor_reduce(&t, HVD_SUM), HVD_ERR_TIMEOUT);
    CHECK_CONTAINS(hvd_last_error(), "a GPU");
}

CASE(held, set_up_times_out)
{
    check_timeout(setting_up);
}

/* For a card that has no machine code in the library, the driver compiles at the first launch. */
CASE(stuck, loading_kernels_times_out)
{
    check_timeout("cudaLaunchKernelEx");
}

CASE(stuck, connecting_nccl_times_out)
{
    check_timeout(SIM_CONNECTING);
}
