/* CUDA may wait for the whole GPU while the library sets it up. A held call stands for that. */
#include "tests/mpi/tensors.h"
#include "tests/sim/sim.h"

static const char setting_up[] = "cudaStreamCreateWithPriority";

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

CASE(held, set_up_times_out)
{
    start("HVD_TIMEOUT=1");
    static tensor t; /* after a final error it is never freed */
    t = tensor_make(0, 3000, HVD_FLOAT32);
    sim_hold(world_is_last() ? setting_up : NULL);
    CHECK_STATUS(tensor_reduce(&t, HVD_SUM), HVD_ERR_TIMEOUT);
    CHECK_CONTAINS(hvd_last_error(), "a GPU");
}
