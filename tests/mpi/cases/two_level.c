/* The two-level schedule, which differs from direct on four nodes or more. */
#include "tests/mpi/plan.h"
#include "tests/mpi/series.h"

CASE(two_level, exact_sums_of_every_float_type)
{
    start("HVD_ALGORITHM=two-level HVD_FRAGMENT=4K");
    for (int type = 0; type < FLOAT_TYPES; type++) {
        outcome o = trial_run((trial){.count = 30011, .type = type, .in_place = type % 2});
        CHECK_TEXT(o.stats.algorithm, "two-level");
        /* Most of these parts are empty. */
        trial_run((trial){.count = 1 + HVD_BLOCK * type, .type = HVD_INT32});
    }
}

CASE(two_level, encodes_three_times)
{
    start("HVD_SELECTIVE=0");
    trial t = {.count = 30011, .options = {.codec = "q4", .algorithm = HVD_ALGORITHM_TWO_LEVEL}};
    CHECK(run_coded(t, "q4").stats.encodings == 3);
}

CASE(two_level, feedback_loses_nothing)
{
    static const char *const codecs[] = {"q1",     "bf16,feedback=1", "abs:0.01,feedback=1",
                                         "onebit", "topk:0.02",       "topk:0.02,merge=union"};
    start("HVD_SELECTIVE=0 HVD_ALGORITHM=two-level");
    for (size_t i = 0; i < LENGTH(codecs); i++) {
        trial each = {.count = 10007,
                      .type = i % 2 ? HVD_FLOAT64 : HVD_FLOAT32,
                      .options = {.codec = codecs[i], .name = codecs[i]},
                      .in_place = i % 2};
        series_outcome o = series_run((series){each, .steps = 4});
        CHECK_TEXT(o.stats.algorithm, "two-level");
        CHECK(o.stats.bypassed == NULL && o.left_over > 0);
    }
}
