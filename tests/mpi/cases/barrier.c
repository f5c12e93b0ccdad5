/* hvd_barrier. */
#include "tests/mpi/trial.h"

CASE(barrier, nobody_leaves_before_all_have_entered)
{
    START();
    for (int late = 0; late < world.size; late++) {
        if (late == world.rank)
            pause_for(0.03);
        double entered = time_now(), all[MAX_RANKS];
        CHECK_OK(hvd_barrier(late % 2 ? HVD_OPTIONS(.name = "step") : NULL));
        double left = time_now();
        world_gather(&entered, all, sizeof entered);
        for (int rank = 0; rank < world.size; rank++)
            CHECK_THAT(left >= all[rank], "left before rank %d entered", rank);
    }
}
