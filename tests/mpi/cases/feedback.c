/* Feedback and momentum, around the codecs that have neither by nature. Needs two ranks or more. */
#include "tests/mpi/series.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

CASE(feedback, nothing_is_lost_by_any_family_type_or_schedule)
{
    static const char *const codecs[] = {"q1", "q4,feedback=1", "bf16,feedback=1",
                                         "abs:0.01,feedback=1", "rel:0.01,feedback=1"};
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < LENGTH(codecs) * FLOAT_TYPES; i++) {
        char name[16];
        snprintf(name, sizeof name, "series %zu", i);
        trial each = {.count = 5000 + scaled(20000) + i,
                      .type = i % FLOAT_TYPES,
                      .options = {.codec = codecs[i / FLOAT_TYPES],
                                  .name = name,
                                  .algorithm = FIRST_SCHEDULE + i % 3},
                      .in_place = i % 2};
        series_outcome o = series_run((series){each, .steps = 4});
        CHECK(o.stats.bypassed == NULL);
        CHECK(o.left_over > 0 || each.type == HVD_BFLOAT16);
    }
}

static void change_plan(int step, hvd_options *options)
{
    static const char *const codecs[] = {"q1",   "q2", "q8,feedback=1", "q1",
                                         "none", "q3", "lossless"};
    options->codec = codecs[step % LENGTH(codecs)];
    options->algorithm = FIRST_SCHEDULE + step % 3;
}

CASE(feedback, nothing_is_lost_when_the_plan_changes)
{
    start("HVD_SELECTIVE=0");
    trial each = {.count = 3001 + scaled(300000), .options = {.codec = "q1", .name = "changing"}};
    series_run((series){each, .steps = 9, .vary = change_plan});
}

CASE(feedback, momentum_applies_at_any_size_and_on_any_layout)
{
    static const size_t counts[] = {1, 127, 128, 1000, 40001};
    for (int selective = 0; selective < 2; selective++) {
        start("HVD_SELECTIVE=%d", selective);
        for (size_t i = 0; i < LENGTH(counts); i++) {
            trial each = {
                .count = counts[i],
                .type = i % 2 ? HVD_FLOAT64 : HVD_FLOAT32,
                .options = {.codec = "q2,momentum=0.9", .name = (char[]){(char)('a' + i), 0}}};
            series_run((series){each, .steps = 5, .momentum = 0.9});
        }
    }
}

CASE(feedback, only_named_calls_with_few_bits_have_it_by_default)
{
    start("HVD_SELECTIVE=0");
    trial each = {.count = 4096, .options = {.codec = "q3", .name = "few"}};
    CHECK(series_run((series){each, .steps = 1}).left_over > 1e-3);
    /* Without a residual, the exact call that follows gives exact zeros. */
    static const char *const without[] = {"q4", "q3,feedback=0"};
    for (size_t i = 0; i < LENGTH(without); i++) {
        trial_run((trial){.count = 4096, .options = {.codec = without[i], .name = "plain"}});
        trial_run(
            (trial){.count = 4096, .options.name = "plain", .data = constant, .no_rounding = true});
    }
}

static double residual_norm(const char *name)
{
    hvd_statistics stats = HVD_STATISTICS_INIT;
    CHECK_OK(hvd_stats_of(HVD_OPTIONS(.name = name), &stats));
    return stats.residual_norm;
}

/* What is sent of it is coded again, so a little more than three quarters stay. */
CASE(feedback, q_sends_a_quarter_of_its_residual_in_each_call_until_none_is_left)
{
    start("HVD_SELECTIVE=0");
    trial t = {.count = 4096, .options = {.codec = "q4,feedback=1", .name = "deferred"}};
    trial_run(t);
    double before = residual_norm("deferred");
    void *zeros = memset(host_alloc(t.count * sizeof(float)), 0, t.count * sizeof(float));
    void *buffer = memory_alloc(t.count * sizeof(float));
    memory_upload(buffer, zeros, t.count * sizeof(float));
    t.options.size = sizeof t.options;
    CHECK_OK(trial_call(&t, buffer, buffer));
    double after = residual_norm("deferred");
    CHECK_THAT(after >= 0.74 * before && after <= 0.77 * before, "%g after %g", after, before);
    for (int call = 0; call < (memory_is_device ? 0 : 400); call++) {
        memory_upload(buffer, zeros, t.count * sizeof(float));
        CHECK_OK(trial_call(&t, buffer, buffer));
    }
    CHECK(memory_is_device || residual_norm("deferred") == 0); /* simulating those is slow */
    memory_free(buffer);
    free(zeros);
}

CASE(feedback, state_needs_a_name_and_one_size)
{
    start("HVD_SELECTIVE=0");
    trial t = {.count = 4096, .options.codec = "q4,feedback=1", .status = HVD_ERR_ARGUMENT};
    trial_run(t);
    CHECK_CONTAINS(hvd_last_error(), "this call has none");
    t.options.name = "sized";
    trial_run((trial){.count = 2048, .options = t.options});
    trial_run(t);
    CHECK_CONTAINS(hvd_last_error(), "holds state for 2048 values");
    check_usable();
}
