/* The link changes in mid-job. This needs two of netlab's hosts, each of which shapes its own link.
 */
#include "tests/mpi/plan.h"
#include "tests/mpi/tensors.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { BULK = 1 << 16, SMALL = 1 << 11, MOST_CALLS = 20 };

static void shape(const char *rate)
{
    char command[128];
    snprintf(command, sizeof command,
             "tc qdisc replace dev eth0 root tbf rate %s burst 16000 latency 2s", rate);
    world_barrier();
    // NOLINTNEXTLINE(cert-env33-c): the command is the test's own
    CHECK(getenv("NETLAB_INSIDE") && system(command) == 0);
    world_barrier();
}

/* Only rank 0 has made its small call by the time of the large one, in whose cycle the plans may
 * change. Gives the time that is predicted for the large one. */
static double take_a_step(hvd_statistics *of_small)
{
    tensor small = tensor_make(0, SMALL, HVD_FLOAT32), bulk = tensor_make(1, BULK, HVD_FLOAT32);
    small.options.codec = "bf16"; /* which holds these small integers exactly */
    if (world.rank == 0)
        tensor_submit(&small);
    CHECK_OK(tensor_reduce(&bulk, HVD_SUM));
    tensor_check(&bulk, EVERY_RANK);
    if (world.rank != 0)
        tensor_submit(&small);
    tensor_finish(&small);
    *of_small = tensor_stats(&small);
    check_all_ranks_planned(of_small);
    double predicted = tensor_stats(&bulk).predicted_seconds;
    tensor_free(&small);
    tensor_free(&bulk);
    return predicted;
}

static hvd_statistics step_until_predicted(double least, double most)
{
    hvd_statistics of_small;
    double predicted = NAN;
    for (int calls = 0; calls < MOST_CALLS && !(predicted > least && predicted < most); calls++)
        predicted = take_a_step(&of_small);
    CHECK_THAT(predicted > least && predicted < most, "it predicts %g s", predicted);
    return of_small;
}

/* The large call takes 0.42 s at 5 Mbit/s. */
CASE(link_changes, are_followed_by_all_ranks_at_once)
{
    START();
    step_until_predicted(0, 0.05);
    shape("5mbit");
    hvd_statistics slow = step_until_predicted(0.2, 2);
    CHECK_TEXT(slow.codec, "bf16");
    shape("10gbit");
    step_until_predicted(0, 0.11);
}

CASE(link_changes, leave_a_stated_link_alone)
{
    start("HVD_LINK=5mbit");
    hvd_statistics of_small;
    double first = take_a_step(&of_small);
    for (int calls = 0; calls < MOST_CALLS; calls++)
        CHECK(take_a_step(&of_small) == first);
}
