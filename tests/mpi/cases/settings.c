/* Settings that reach only some ranks, or that differ between them. Two ranks or more. */
#include "tests/mpi/capture.h"
#include "tests/mpi/plan.h"

#include <string.h>

CASE(settings, a_shared_one_spreads_from_any_rank)
{
    start("%s %s", world.rank == 0 ? "HVD_NODE_MAP=rank HVD_ALGORITHM=tree" : "",
          world_is_last() ? "HVD_CODEC=q3 HVD_SELECTIVE=0" : "");
    CHECK(hvd_local_size() == 1);
    CHECK_TEXT(run_coded((trial){.count = 10000}, "q3").stats.algorithm, "tree");
}

CASE(settings, one_on_any_rank_wins_over_horovods_on_all)
{
    const char *bad = world.rank == 0 ? "HOROVOD_STALL_CHECK_TIME_SECONDS=soon" : "";
    CHECK_STATUS(try_start(bad), HVD_ERR_ARGUMENT);
    CHECK_CONTAINS(hvd_last_error(), "HOROVOD_STALL_CHECK_TIME_SECONDS");
    start("%s %s", bad, world_is_last() ? "HVD_STALL_WARNING=30" : "");
}

CASE(settings, options_override_them)
{
    start("HVD_NODE_MAP=rank HVD_ALGORITHM=tree HVD_CODEC=q3 HVD_SELECTIVE=0");
    trial t = {.count = 10000, .options = {.codec = "q8", .algorithm = HVD_ALGORITHM_RING}};
    CHECK_TEXT(run_coded(t, "q8").stats.algorithm, "ring");
    t.options.codec = "none";
    CHECK_TEXT(trial_run(t).stats.codec, "none");
}

CASE(settings, fragment_and_depth_are_obeyed)
{
    start("HVD_NODE_MAP=rank HVD_FRAGMENT=8K HVD_DEPTH=3");
    hvd_statistics stats = trial_run((trial){.count = 100000}).stats;
    CHECK(stats.fragment_bytes > 4 << 10 && stats.fragment_bytes <= 8 << 10);
    CHECK(stats.depth == 3);
}

CASE(settings, spelling_may_differ)
{
    start("%s", world_is_last() ? "HVD_CODEC=Q4 HVD_THRESHOLD=1K HVD_SELECTIVE=off"
                                : "HVD_CODEC=q4\r HVD_THRESHOLD=1024 HVD_SELECTIVE=0");
    run_coded((trial){.count = 10000}, "q4");
}

static void check_init_fails(const char *settings, hvd_status status, const char *name)
{
    CHECK_STATUS(try_start(settings), status);
    CHECK(hvd_rank() == -1); /* asking must not replace the error's text */
    CHECK_CONTAINS(hvd_last_error(), name);
}

CASE(settings, two_values_are_an_error)
{
    check_init_fails(world_is_last() ? "HVD_CODEC=q4" : "HVD_CODEC=bf16", HVD_ERR_MISMATCH,
                     "HVD_CODEC");
    CHECK_CONTAINS(hvd_last_error(), "q4");
    CHECK_CONTAINS(hvd_last_error(), "bf16");
    check_init_fails(world.rank == 0 ? "HVD_FRAGMENT=4K" : "HVD_FRAGMENT=8K", HVD_ERR_MISMATCH,
                     "HVD_FRAGMENT");
    START();
    check_usable();
}

CASE(settings, a_bad_value_on_one_rank_fails_all)
{
    check_init_fails(world_is_last() ? "HVD_ALGORITHM=spiral" : "", HVD_ERR_ARGUMENT,
                     "HVD_ALGORITHM");
    CHECK_CONTAINS(hvd_last_error(), "spiral");
    check_init_fails(world_is_last() ? "HVD_SIMD=mmx" : "", HVD_ERR_ARGUMENT, "HVD_SIMD");
    check_init_fails("HVD_NODE_MAP=0", HVD_ERR_ARGUMENT, "HVD_NODE_MAP");
    START();
    check_usable();
}

CASE(settings, an_unknown_name_warns_and_suggests)
{
    capture errors;
    capture_begin(&errors, stderr);
    hvd_status status = try_start("HVD_CODEK=q4");
    const char *text = capture_end(&errors);
    CHECK_OK(status);
    CHECK(world_sum(strstr(text, "HVD_CODEK") && strstr(text, "HVD_CODEC")) > 0);
}

/* What this rank writes to stderr from hvd_init to the end of one small call. */
static const char *log_of(const char *level, capture *errors)
{
    static float values[1000];
    char stated[128];
    snprintf(stated, sizeof stated, "HVD_NODE_MAP=rank HVD_LINK=2gbit HVD_THRESHOLD=1M %s", level);
    capture_begin(errors, stderr);
    hvd_status status = try_start(stated);
    if (status == HVD_OK)
        status = hvd_allreduce(values, values, LENGTH(values), HVD_FLOAT32, HVD_SUM,
                               HVD_OPTIONS(.name = "bias", .codec = "q4,feedback=0"));
    const char *text = capture_end(errors);
    CHECK_OK(status);
    stop();
    return text;
}

CASE(settings, the_log_says_what_was_detected_and_chosen)
{
    capture errors;
    CHECK_TEXT(log_of("", &errors), "");

    const char *text = log_of("HVD_LOG=INFO", &errors);
    CHECK_CONTAINS(text, "local rank 0 of 1");
    CHECK(!strstr(text, "bias"));
    CHECK((strstr(text, "as stated: 2000 Mbit/s") != NULL) == (world.rank == 0));
    CHECK((strstr(text, "HVD_NODE_MAP=rank") != NULL) == (world.rank == 0));

    text = log_of(world_is_last() ? "HVD_LOG=debug" : "", &errors);
    if (!world_is_last()) {
        CHECK_TEXT(text, "");
        return;
    }
    CHECK_CONTAINS(text, "allreduce \"bias\" begins: 1000 of float32 in host memory, codec q4");
    CHECK_CONTAINS(text, "codec none (bypassed: small call)");
}
