/* A codec is a permission: when it is used, and when the call goes exact. Two ranks or more. */
#include "tests/mpi/plan.h"

enum { THRESHOLD_COUNT = (64 << 10) / 4 };

static const trial large = {.count = 2 * THRESHOLD_COUNT, .options.codec = "q4"};

CASE(bypass, integers_and_ops_that_do_not_add)
{
    start("HVD_NODE_MAP=rank HVD_SELECTIVE=0");
    trial t = {.count = 3000, .options.codec = "q4"};
    for (t.type = HVD_INT8; (int)t.type < TYPES; t.type++)
        run_bypassed(t);
    t.type = HVD_FLOAT32;
    for (t.op = HVD_MIN; (int)t.op < OPS; t.op++)
        run_bypassed(t);
}

CASE(bypass, calls_under_the_threshold)
{
    start("HVD_NODE_MAP=rank HVD_THRESHOLD=64K");
    trial t = {.count = THRESHOLD_COUNT - 1, .options.codec = "q4"};
    run_bypassed(t);
    t.count++;
    run_coded(t, "q4");
    start("HVD_NODE_MAP=rank HVD_THRESHOLD=1M");
    run_bypassed(large);
}

CASE(bypass, a_single_node)
{
    START();
    if (library_nodes() > 1) {
        case_skip("the launch has several nodes");
        return;
    }
    run_bypassed(large);
    start("HVD_SELECTIVE=0");
    run_coded(large, "q4");
    CHECK(hvd_local_rank() == world.rank && hvd_local_size() == world.size);
}

CASE(bypass, a_fast_link)
{
    start("HVD_NODE_MAP=rank HVD_LINK=400gbit");
    if (memory_is_device) /* a GPU's codecs outrun any link */
        run_coded(large, "q4");
    else
        run_bypassed(large);
    start("HVD_NODE_MAP=rank HVD_LINK=1gbit,50us");
    run_coded(large, "q4");
    start("HVD_NODE_MAP=rank HVD_LINK=400gbit HVD_SELECTIVE=0");
    run_coded(large, "q4");
}

CASE(bypass, no_codec_unless_asked)
{
    start("HVD_NODE_MAP=rank HVD_SELECTIVE=0");
    outcome o = trial_run((trial){.count = large.count});
    CHECK_TEXT(o.stats.codec, "none");
    CHECK(!o.stats.bypassed);
    CHECK(o.wire_bytes >= 2 * (size_t)(world.size - 1) * large.count * sizeof(float));
}
