/* What the cost model chooses, and how it comes by its profile. Four ranks, or three to measure. */
#include "tests/mpi/plan.h"
#include "tests/mpi/tensors.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LARGE = 1 << 20 };

static const trial large = {.count = LARGE, .options.codec = "q4"};

CASE(tuner, a_slower_link_lowers_the_size_from_which_a_codec_runs)
{
    const trial middling = {.count = 8 << 10, .options.codec = "q4"};
    start("HVD_NODE_MAP=rank HVD_LINK=10mbit,50us");
    run_coded(middling, "q4");
    start("HVD_NODE_MAP=rank HVD_LINK=2gbit,20ms");
    CHECK_TEXT(run_bypassed(middling).stats.bypassed, "small call");
    run_coded((trial){.count = 8 * LARGE, .options.codec = "q4"}, "q4");
}

CASE(tuner, predicts_the_time_of_a_slow_link)
{
    start("HVD_NODE_MAP=rank HVD_LINK=10mbit");
    double wire = 2.0 * (world.size - 1) / world.size * LARGE * sizeof(float) / 1.25e6;
    CHECK(fabs(trial_run((trial){.count = LARGE}).stats.predicted_seconds / wire - 1) < 0.02);
    hvd_statistics coded = run_coded(large, "q4").stats;
    CHECK(fabs(8 * coded.predicted_seconds / wire - 1) < 0.05);
    CHECK_TEXT(coded.algorithm, "direct"); /* the ring is as fast, with more error */
}

CASE(tuner, fragment_and_depth_decide_neither_codec_nor_algorithm)
{
    static const char *const links[] = {"1gbit,1ms", "25gbit,2us", "100gbit,20us"};
    for (size_t i = 0; i < LENGTH(links); i++) {
        for (size_t count = 4 << 10; count <= LARGE; count *= 16) {
            const trial t = {.count = count, .options.codec = "q4"};
            start("HVD_NODE_MAP=rank HVD_LINK=%s", links[i]);
            outcome usual = trial_run(t);
            start("HVD_NODE_MAP=rank HVD_LINK=%s HVD_FRAGMENT=4K HVD_DEPTH=1", links[i]);
            CHECK(trial_run(t).digest == usual.digest);
        }
    }
}

/* Over TCP they would more than double the time. */
CASE(tuner, avoids_handshakes_on_a_stated_link)
{
    const trial exact = {.count = 2 * LARGE};
    for (int gbit = 1; gbit < 200; gbit *= 5) {
        start("HVD_NODE_MAP=rank HVD_LINK=%dgbit", gbit);
        CHECK(trial_run(exact).stats.fragment_bytes < 64 << 10);
    }
}

CASE(tuner, ranks_that_act_as_nodes_share_their_link)
{
    const trial exact = {.count = LARGE};
    start("HVD_NODE_MAP=rank HVD_LINK=10mbit");
    double apart = trial_run(exact).stats.predicted_seconds;
    start("HVD_NODE_MAP=0,0,1,1 HVD_SHARED_MEMORY=off HVD_LINK=10mbit");
    CHECK(fabs(trial_run(exact).stats.predicted_seconds / apart - 2) < 0.02);
}

CASE(tuner, knows_about_how_much_each_codec_sends)
{
    static const char *const codecs[] = {
        "q2",        "q:nmse=0.001",   "q:nmse=0.2",       "bf16",
        "fp16",      "lossless",       "onebit",           "tbq:1",
        "terngrad",  "minmax:4",       "dithering:7",      "topk:0.01",
        "topk:0.1",  "graddrop:0.01",  "dgc:0.01",         "randomk:0.05",
        "qsgd-mn:4", "qsgd-mn-ts:2/6", "grandk-mn:100000", "grandk-mn-ts:100000",
        "powersgd:8"};
    start("HVD_NODE_MAP=rank HVD_LINK=1mbit");
    for (size_t i = 0; i < LENGTH(codecs); i++) {
        check_context("%s", codecs[i]);
        tensor t = tensor_make((int)i, LARGE, HVD_FLOAT32);
        t.options.codec = codecs[i];
        CHECK_OK(tensor_reduce(&t, HVD_SUM));
        hvd_statistics stats = tensor_stats(&t);
        CHECK_THAT(!stats.bypassed, "bypassed: %s", stats.bypassed);
        double wire = (double)world_sum((long)stats.wire_bytes) / world.size / 125e3;
        CHECK_THAT(fabs(log2(stats.predicted_seconds / wire)) < 1.3, "%g s, not %g",
                   stats.predicted_seconds, wire);
        tensor_free(&t);
    }
}

/* Whichever way the measurement falls, all ranks must follow it alike. A process measures once, so
 * the first of these must be the first of its launch. */
CASE(measuring, happens_once_in_hvd_init)
{
    start("HVD_NODE_MAP=rank HVD_THRESHOLD=1K"); /* with which nothing is measured */
    outcome assumed = trial_run((trial){.count = LARGE});
    start("HVD_NODE_MAP=rank");
    outcome before = trial_run((trial){.count = LARGE});
    outcome first = trial_run(large), second = trial_run(large);
    outcome after = trial_run((trial){.count = LARGE});
    check_all_ranks_planned(&first.stats);
    CHECK_TEXT(first.stats.codec, second.stats.codec);
    CHECK(first.stats.predicted_seconds == second.stats.predicted_seconds);
    CHECK(before.stats.predicted_seconds != assumed.stats.predicted_seconds);
    CHECK(before.stats.predicted_seconds == after.stats.predicted_seconds);
    CHECK(assumed.digest == after.digest);

    start("HVD_NODE_MAP=rank");
    CHECK(trial_run(large).stats.predicted_seconds == first.stats.predicted_seconds);
}

/* An exact call's prediction shows which profile is in force. */
CASE(measuring, is_not_changed_by_rare_polls)
{
    start("HVD_NODE_MAP=rank");
    double before = trial_run((trial){.count = LARGE}).stats.predicted_seconds;
    tensor t = tensor_make(0, LARGE / 16, HVD_FLOAT32);
    t.options.codec = "bf16";
    tensor_submit(&t);
    for (int done = 0; !done && hvd_poll(t.handle, &done) == HVD_OK;)
        pause_for(0.005);
    tensor_finish(&t);
    CHECK(trial_run((trial){.count = LARGE}).stats.predicted_seconds == before);
    tensor_free(&t);
}

CASE(measuring, gives_asynchronous_calls_one_plan)
{
    start("HVD_NODE_MAP=rank");
    tensor tensors[20];
    int order[LENGTH(tensors)];
    shuffle(order, LENGTH(order), (uint64_t)world.rank);
    for (size_t i = 0; i < LENGTH(tensors); i++) {
        tensors[i] = tensor_make((int)i, 3000 + 20000 * i, HVD_FLOAT32);
        tensors[i].options.codec = i % 2 ? "lossless" : "none";
    }
    for (size_t i = 0; i < LENGTH(tensors); i++) {
        pause_at_random(i + 100 * (uint64_t)world.rank);
        tensor_submit(&tensors[order[i]]);
    }
    for (size_t i = 0; i < LENGTH(tensors); i++)
        tensor_finish(&tensors[i]);
    for (size_t i = 0; i < LENGTH(tensors); i++) {
        hvd_statistics stats = tensor_stats(&tensors[i]);
        check_all_ranks_planned(&stats);
        tensor_free(&tensors[i]);
    }
}

CASE(measuring, gives_a_joined_rank_the_same_plan)
{
    start("HVD_NODE_MAP=rank");
    if (!world_is_last()) {
        tensor t = tensor_make(0, LARGE, HVD_FLOAT32);
        t.options.codec = "lossless";
        CHECK_OK(tensor_reduce(&t, HVD_SUM));
        tensor_check(&t, ((uint64_t)1 << (world.size - 1)) - 1);
        tensor_free(&t);
    }
    CHECK_OK(hvd_join(NULL, NULL));
    outcome later = trial_run(large);
    check_all_ranks_planned(&later.stats);
}

/* Only rank 0 has the file. */
static hvd_status start_with_profile(const char *bandwidth, const char *q4_encodes,
                                     const char *more)
{
    char path[64], settings[256];
    snprintf(path, sizeof path, "/tmp/hvd-test-%ld.profile", world_sum(getpid()));
    FILE *file = world.rank == 0 ? fopen(path, "w") : NULL;
    if (file) {
        fprintf(file,
                "halved-profile 1\n[cluster]\nnodes = 64\nranks = 1\ndomains = 1\ncores = 1\n"
                "add = 9 GB/s\n[numa]\nlatency = 1 us\nbandwidth = 5 GB/s\n[node]\nlatency = 1 us\n"
                "bandwidth = 5 GB/s\n[network]\nlatency = 25 us\nbandwidth = %s\n"
                "[codec q4]\nbits = 4\nencode = %s\ndecode = 9 GB/s\nerror = 0.003\n",
                bandwidth, q4_encodes);
        fclose(file);
    }
    snprintf(settings, sizeof settings, "HVD_NODE_MAP=rank HVD_PROFILE=%s %s", path, more);
    hvd_status status = try_start(settings);
    if (file)
        unlink(path);
    return status;
}

CASE(tuner, follows_a_stored_profile)
{
    CHECK_OK(start_with_profile("1 Gbit/s", "5 GB/s", ""));
    run_coded(large, "q4");
    CHECK_OK(start_with_profile("1 Gbit/s", "10 MB/s", ""));
    CHECK_TEXT(run_bypassed(large).stats.bypassed, "fast link");
    CHECK_OK(start_with_profile("1 Gbit/s", "10 MB/s", "HVD_LINK=1mbit"));
    run_coded(large, "q4");

    CHECK_STATUS(start_with_profile("1", "5 GB/s", ""), HVD_ERR_FILE);
    CHECK_CONTAINS(hvd_last_error(), ".profile:16: bandwidth");
    CHECK_STATUS(start_with_profile("unlimited", "5 GB/s", ""), HVD_ERR_ARGUMENT);
    CHECK_CONTAINS(hvd_last_error(), "no bandwidth for the network");
    CHECK_STATUS(try_start("HVD_PROFILE=/no/such"), HVD_ERR_FILE);
    CHECK_CONTAINS(hvd_last_error(), "/no/such");
}
