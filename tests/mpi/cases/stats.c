/* hvd_stats. Two ranks or more. */
#include "tests/mpi/plan.h"

#include <string.h>

CASE(stats, totals_count_what_succeeded_since_init)
{
    start("HVD_NODE_MAP=rank HVD_SELECTIVE=0");
    hvd_statistics s = library_stats();
    CHECK(s.calls == 0 && s.raw_bytes == 0 && s.wire_bytes == 0 && s.codec_seconds == 0);

    double began = MPI_Wtime();
    trial_run((trial){.count = 3, .type = HVD_INT16});
    trial_run((trial){.count = 5, .options.codec = "zip", .status = HVD_ERR_ARGUMENT});
    CHECK_OK(hvd_barrier(NULL));
    s = run_coded((trial){.count = 20000, .options.codec = "Q4"}, "q4").stats;
    CHECK(s.calls == 2 && s.raw_bytes == 3 * 2 + 20000 * 4);
    CHECK(s.codec_seconds > 0 && s.codec_seconds + s.wait_seconds <= MPI_Wtime() - began);
    CHECK(s.scratch_bytes > 0 && (s.device_bytes > 0) == memory_is_device);
    CHECK(s.fragment_bytes > 0 && s.depth > 0);
    CHECK_TEXT(s.node_link, "none");
    CHECK(s.route && (strcmp(s.route, "host") != 0) == memory_is_device);
}

static hvd_status call_with_one_late(const trial *t, void *input, void *output)
{
    world_barrier();
    if (world_is_last())
        pause_for(0.3);
    return trial_call(t, input, output);
}

CASE(stats, waiting_is_timed)
{
    START();
    hvd_statistics s = trial_run((trial){.count = 1, .call = call_with_one_late}).stats;
    CHECK_THAT(world_is_last() || s.wait_seconds > 0.1, "waited %g s", s.wait_seconds);
}

CASE(stats, the_struct_may_grow_but_not_shrink)
{
    START();
    check_usable();
    hvd_statistics room[2] = {{.size = sizeof room}};
    CHECK_OK(hvd_stats(room));
    CHECK(room[0].calls == 1 && room[0].size == sizeof room);
    hvd_statistics small = {.size = offsetof(hvd_statistics, calls), .calls = 77};
    CHECK_STATUS(hvd_stats(&small), HVD_ERR_ARGUMENT);
    CHECK(small.calls == 77);
    CHECK_STATUS(hvd_stats(NULL), HVD_ERR_ARGUMENT);
}
