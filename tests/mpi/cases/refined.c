/* Where the link leaves the processor idle, q has less error for the same bytes. Four ranks. */
#include "tests/mpi/plan.h"
#include "tests/mpi/series.h"
#include "tests/mpi/tensors.h"

#include <stdio.h>

enum { LARGE = 1 << 20 };

#define SLOW "HVD_LINK=10mbit"

CASE(refined, a_slow_link_gets_the_trellis_and_a_fast_one_does_not)
{
    trial t = {.count = LARGE, .options.codec = "q2"};
    start("HVD_NODE_MAP=rank HVD_LINK=10gbit HVD_SELECTIVE=0");
    outcome fast = run_coded(t, "q2");
    CHECK(!fast.stats.refined);
    start("HVD_NODE_MAP=rank " SLOW);
    outcome slow = run_coded(t, "q2");
    CHECK_TEXT(slow.stats.refined, "q-trellis");
    CHECK(slow.wire_bytes <= fast.wire_bytes && slow.digest != fast.digest);

    start("HVD_NODE_MAP=rank " SLOW " HVD_FRAGMENT=4K HVD_DEPTH=1");
    CHECK(trial_run(t).digest == slow.digest);
    start("HVD_NODE_MAP=rank HVD_LINK=10gbit HVD_SELECTIVE=0");
    t.options.codec = "q-trellis:2";
    outcome asked = trial_run(t);
    CHECK(asked.digest == slow.digest && !asked.stats.refined);
}

CASE(refined, a_call_beside_computing_is_refined_only_if_it_has_few_bits)
{
    start("HVD_NODE_MAP=rank " SLOW);
    for (int bits = 3; bits <= 4; bits++) {
        tensor t = tensor_make(bits, LARGE / 8, HVD_FLOAT32);
        t.options.codec = bits == 3 ? "q3" : "q4";
        tensor_submit(&t);
        CHECK_OK(hvd_wait(t.handle));
        CHECK(!tensor_stats(&t).refined == (bits == 4));
        tensor_free(&t);
    }
}

CASE(refined, two_nodes_swap_their_codes_for_an_average)
{
    static const hvd_type wide[] = {HVD_FLOAT32, HVD_FLOAT64, HVD_BFLOAT16};
    start("HVD_NODE_MAP=0,1,1,1 " SLOW);
    for (size_t i = 0; i < 2 * LENGTH(wide); i++) {
        double scale = i < LENGTH(wide) ? 1 : -4096; /* as a GradScaler's */
        trial t = {.count = 20000 + scaled(LARGE) + i,
                   .type = wide[i % LENGTH(wide)],
                   .op = HVD_AVERAGE,
                   .options = {.codec = "q4", .prescale = 1 / scale, .postscale = scale},
                   .in_place = i % 2};
        hvd_statistics stats = run_coded(t, "q4").stats;
        CHECK_TEXT(stats.algorithm, "swap");
        CHECK(stats.encodings == 1);
    }
}

CASE(refined, two_nodes_swap_nothing_that_could_overflow_or_names_its_algorithm)
{
    static const trial others[] = {{.op = HVD_SUM},
                                   {.op = HVD_AVERAGE, .type = HVD_FLOAT16},
                                   {.op = HVD_AVERAGE, .options.postscale = 2},
                                   {.op = HVD_AVERAGE, .options.algorithm = HVD_ALGORITHM_DIRECT}};
    start("HVD_NODE_MAP=0,1,1,1 " SLOW);
    for (size_t i = 0; i < LENGTH(others); i++) {
        trial t = others[i];
        t.count = 20000;
        t.options.codec = "q4";
        CHECK_TEXT(run_coded(t, "q4").stats.algorithm, "direct");
    }
}

static void swap_and_not(int step, hvd_options *options)
{
    options->algorithm = step % 2 ? HVD_ALGORITHM_DIRECT : HVD_ALGORITHM_AUTO;
}

CASE(refined, two_nodes_lose_nothing_under_feedback)
{
    start("HVD_NODE_MAP=0,1,0,1 " SLOW);
    for (int type = 0; type < FLOAT_TYPES; type++) {
        char name[16];
        snprintf(name, sizeof name, "series %d", type);
        trial each = {.count = 20000 + scaled(600000) + (size_t)type,
                      .type = type,
                      .op = HVD_AVERAGE,
                      .options = {.codec = type % 2 ? "q1" : "q2", .name = name}};
        series_outcome o = series_run((series){each, .steps = 5, .vary = swap_and_not});
        CHECK_TEXT(o.stats.algorithm, type == HVD_FLOAT16 ? "direct" : "swap");
    }
}

/* Small calls share messages. Each tensor is constant, and so its average is exact. */
CASE(refined, two_nodes_swap_many_small_tensors_at_once)
{
    enum { TENSORS = 12, ROOM = 16 * HVD_BLOCK };
    static float values[TENSORS][ROOM];
    start("HVD_NODE_MAP=0,0,1,1 HVD_SELECTIVE=0 " SLOW);
    for (int i = 0; i < TENSORS * ROOM; i++)
        values[i / ROOM][i % ROOM] = (float)((world.rank + 1) << i / ROOM);
    float(*buffers)[ROOM] = memory_alloc(sizeof values);
    memory_upload(buffers, values, sizeof values);
    hvd_handle handles[TENSORS];
    CHECK_OK(hvd_group_start());
    for (int t = 0; t < TENSORS; t++)
        CHECK_OK(hvd_allreduce_async(
            buffers[t], buffers[t], ROOM - (t % 4 ? 0 : 9), HVD_FLOAT32, HVD_AVERAGE,
            HVD_OPTIONS(.codec = "q2", .name = (char[]){(char)('a' + t), 0}), &handles[t]));
    CHECK_OK(hvd_group_end());
    for (int t = 0; t < TENSORS; t++)
        CHECK_OK(hvd_wait(handles[t]));
    CHECK_TEXT(library_stats().algorithm, "swap");
    memory_download(values, buffers, sizeof values);
    for (int t = 0; t < TENSORS; t++)
        for (int i = 0; i < ROOM - (t % 4 ? 0 : 9); i++)
            CHECK(values[t][i] == 2.5F * (float)(1 << t));
    memory_free(buffers);
}
