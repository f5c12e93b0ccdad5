/* Codec state between calls: what it conserves, its upkeep and its figures. Two nodes or more. */
#include "tests/mpi/cases/state.h"
#include "tests/mpi/series.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define NAMED(text) HVD_OPTIONS(.name = (text))

static void change_codec(int step, hvd_options *options)
{
    static const char *const codecs[] = {"q1", "onebit", "topk:0.01", "powersgd:2", "q2"};
    options->codec = codecs[(size_t)step * LENGTH(codecs) / scaled(1000)];
}

CASE(state, a_residual_passes_from_codec_to_codec_over_1000_steps)
{
    start("HVD_SELECTIVE=0");
    for (int algorithm = FIRST_SCHEDULE; algorithm < ALGORITHMS; algorithm++) {
        trial each = {.count = 2400,
                      .options = {.codec = "q1",
                                  .name = algorithm_names[algorithm],
                                  .algorithm = (hvd_algorithm)algorithm}};
        series_outcome o =
            series_run((series){each, .steps = (int)scaled(1000), .vary = change_codec});
        CHECK_TEXT(o.stats.algorithm, algorithm_names[algorithm]);
        CHECK(o.stats.bypassed == NULL && o.left_over > 0);
    }
}

/* ---- Rescaling ----------------------------------------------------------------------------- */

CASE(state, rescaling_multiplies_the_residual_of_one_name_or_all)
{
    start("HVD_SELECTIVE=0");
    trial a = {.count = 3001, .options = {.codec = "q1", .name = "a"}};
    trial b = {.count = 3001, .type = HVD_FLOAT64, .options = {.codec = "q2", .name = "b"}};
    double owed[2][3001] = {0};
    steps_run(a, 0, 2, owed[0]);
    steps_run(b, 0, 2, owed[1]);
    CHECK_OK(hvd_state_rescale(3, NAMED("a")));
    CHECK_OK(hvd_state_rescale(0.1, NULL));
    CHECK_OK(hvd_state_rescale(5, NAMED("not used yet")));
    CHECK_STATUS(hvd_state_rescale(NAN, NULL), HVD_ERR_ARGUMENT);
    CHECK_OK(hvd_state_rescale(0x1p1000, NAMED("b")));
    CHECK_STATUS(hvd_state_rescale(0x1p100, NULL), HVD_ERR_ARGUMENT);
    CHECK_OK(hvd_state_rescale(0x1p-1000, NAMED("b")));
    check_owed(a, owed[0], 0.3);
    check_owed(b, owed[1], 0.1);
}

static long double typical_times(const trial *t, int rank, size_t index)
{
    return typical(t, rank, index) * t->parameter;
}

/* Powers of two are exact, so it is as if the inputs had been smaller all along. */
CASE(state, rescaling_covers_momentum_and_marks)
{
    trial t = {.count = 3001,
               .data = typical_times,
               .parameter = 0.25,
               .options = {.codec = "onebit,momentum=0.9", .name = "a"}};
    start("HVD_SELECTIVE=0");
    steps_run(t, 0, 3, NULL);
    uint64_t wanted = steps_run(t, 3, 5, NULL);

    start("HVD_SELECTIVE=0");
    trial larger = t;
    larger.parameter = 1;
    steps_run(larger, 0, 3, NULL);
    CHECK_OK(hvd_state_mark(NULL));
    CHECK_OK(hvd_state_rescale(0.25, NULL));
    CHECK(steps_run(t, 3, 5, NULL) == wanted);
    CHECK_OK(hvd_state_rollback(NULL));
    CHECK(steps_run(t, 3, 5, NULL) == wanted);

    CHECK_OK(hvd_state_rescale(0, NULL));
    CHECK(stats_of("a").state_bytes == 0);
    double *rest = steps_coast(t);
    for (size_t i = 0; i < t.count; i++)
        CHECK(rest[i] == 0);
    free(rest);
}

/* ---- Steps that overflow ------------------------------------------------------------------- */

static long double overflowing(const trial *t, int rank, size_t index)
{
    if (rank == world.size - 1 && index == 700)
        return INFINITY;
    return rank == 0 && index == t->count - 1 ? NAN : typical(t, rank, index);
}

static size_t count_non_finite(const double *values, size_t count)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += !isfinite(values[i]);
    return found;
}

static void run_named(int step, trial_data *data, uint64_t *digest)
{
    for (size_t i = 0; i + 1 < model_tensors(); i++) {
        trial t = model_tensor(i);
        t.data = data;
        double *owed = calloc(t.count, sizeof *owed);
        *digest = mix(*digest, steps_run(t, step, step + 1, owed));
        CHECK((count_non_finite(owed, t.count) > 0) == (data == overflowing));
        free(owed);
    }
}

CASE(state, rolling_back_undoes_a_step_that_overflowed)
{
    enum { STEPS = 3 };
    uint64_t wanted = 0;
    uint64_t got = 0;
    uint64_t skipped = 0;
    start("HVD_SELECTIVE=0");
    for (int step = 0; step < STEPS; step++)
        run_named(step, typical, &wanted);
    bytes straight = snapshot();

    /* At the first mark, no name has been used. */
    start("HVD_SELECTIVE=0");
    for (int step = 0; step < STEPS; step++) {
        CHECK_OK(hvd_state_mark(NULL));
        for (int again = 0; again < 2; again++) {
            run_named(100 + step, overflowing, &skipped);
            CHECK_OK(hvd_state_rollback(NULL));
        }
        run_named(step, typical, &got);
    }
    CHECK(got == wanted);
    check_same(snapshot(), straight);
    free(straight.data);
}

CASE(state, it_stays_finite_after_a_step_that_overflowed)
{
    start("HVD_SELECTIVE=0");
    uint64_t digest = 0;
    run_named(0, typical, &digest);
    double before = stats_of(NULL).residual_norm;
    run_named(1, overflowing, &digest);
    CHECK_THAT(stats_of(NULL).residual_norm < 10 * before, "the norm was %g, and is %g", before,
               stats_of(NULL).residual_norm);
    bytes state = snapshot();
    CHECK_OK(
        hvd_state_import(state.data, state.size, NULL)); /* which refuses any value that is not */
    free(state.data);
    run_named(2, typical, &digest);
}

CASE(state, a_mark_of_one_name_is_for_that_name_alone)
{
    start("HVD_SELECTIVE=0");
    CHECK_STATUS(hvd_state_rollback(NULL), HVD_ERR_STATE);
    CHECK_CONTAINS(hvd_last_error(), "call hvd_state_mark first");
    trial a = {.count = 3001, .options = {.codec = "q1", .name = "a"}};
    trial b = {.count = 3001, .options = {.codec = "q1", .name = "b"}};
    double owed[3001] = {0};
    CHECK_OK(hvd_state_mark(NAMED("a")));
    uint64_t first = steps_run(a, 0, 2, NULL);
    steps_run(b, 0, 2, owed);

    bytes before = snapshot();
    CHECK_STATUS(hvd_state_rollback(NAMED("b")), HVD_ERR_STATE);
    CHECK_STATUS(hvd_state_rollback(NAMED("c")), HVD_ERR_STATE);
    CHECK_STATUS(hvd_state_rollback(NULL), HVD_ERR_STATE);
    CHECK_CONTAINS(hvd_last_error(), "\"b\" has no mark");
    check_same(snapshot(), before);
    free(before.data);

    CHECK_OK(hvd_state_rollback(NAMED("a")));
    CHECK(steps_run(a, 0, 2, NULL) == first);
    check_owed(b, owed, 1);
}

/* ---- Dropping, and figures ----------------------------------------------------------------- */

CASE(state, a_dropped_name_starts_afresh)
{
    start("HVD_SELECTIVE=0");
    trial a = {.count = 3001, .options = {.codec = "q1,momentum=0.9", .name = "a"}};
    uint64_t first = steps_run(a, 0, 2, NULL);
    steps_run((trial){.count = 3001, .options = {.codec = "q1", .name = "b"}}, 0, 1, NULL);
    CHECK_OK(hvd_state_drop(NAMED("a")));
    CHECK_OK(hvd_state_drop(NAMED("a")));
    CHECK(library_stats().state_bytes == stats_of("b").state_bytes);
    CHECK(stats_of("b").residual_norm > 0);
    CHECK(steps_run(a, 0, 2, NULL) == first);

    CHECK_OK(hvd_state_drop(NULL));
    CHECK(library_stats().state_bytes == 0);
    a.count = 5000;
    steps_run(a, 0, 1, NULL);
}

CASE(state, ranks_that_differ_in_their_upkeep_are_told)
{
    start("HVD_SELECTIVE=0");
    trial a = {.count = 3001, .options = {.codec = "q1", .name = "a"}};
    steps_run(a, 0, 1, NULL);
    if (world_is_last())
        CHECK_OK(hvd_state_drop(NULL));
    a.status = HVD_ERR_MISMATCH;
    trial_run(a);
    CHECK_CONTAINS(hvd_last_error(), "name's state");

    bytes early = snapshot();
    trial unnamed = {.count = 3001, .options.codec = "q4"};
    steps_run(unnamed, 0, 1, NULL);
    if (world_is_last())
        CHECK_OK(hvd_state_import(early.data, early.size, NULL));
    unnamed.status = HVD_ERR_MISMATCH;
    trial_run(unnamed);
    free(early.data);
}

static void check_states_differ(trial t, const char *words)
{
    t.status = HVD_ERR_MISMATCH;
    trial_run(t);
    CHECK_CONTAINS(hvd_last_error(), words);
}

CASE(state, ranks_that_rescale_by_different_factors_are_told)
{
    start("HVD_SELECTIVE=0");
    trial a = {.count = 3001, .options = {.codec = "q1", .name = "a"}};
    trial b = {.count = 3001, .options = {.codec = "bf16,momentum=0.5", .name = "b"}};
    double owed[3001] = {0};
    steps_run(a, 0, 1, owed);
    steps_run(b, 0, 1, NULL);
    CHECK_OK(hvd_state_rescale(world_is_last() ? 0.25 : 0.5, NULL));
    check_states_differ(a, "a residual times 0.25");
    check_states_differ(b, "momentum times 0.25");

    if (world_is_last())
        CHECK_OK(hvd_state_rescale(2, NULL));
    check_owed(a, owed, 0.5);
}

/* The two states have had equally many uses, so only their values differ. */
CASE(state, an_import_that_fails_on_one_rank_fails_the_next_call_on_all)
{
    static const char *const picks[] = {NULL, "a"};
    for (size_t i = 0; i < LENGTH(picks); i++) {
        start("HVD_SELECTIVE=0");
        const hvd_options *pick = HVD_OPTIONS(.name = picks[i]);
        trial a = {.count = 3001, .options = {.codec = "q1", .name = "a"}};
        double owed[3001] = {0};
        steps_run(a, 0, 1, owed);
        bytes saved = snapshot();
        CHECK_OK(hvd_state_drop(NULL));
        steps_run(a, 1, 2, NULL);

        CHECK_STATUS(hvd_state_import(saved.data, saved.size - world_is_last(), pick),
                     world_is_last() ? HVD_ERR_FILE : HVD_OK);
        check_states_differ(a, "a failed import");
        if (world_is_last())
            CHECK_OK(hvd_state_import(saved.data, saved.size, pick));
        steps_run(a, 2, 3, owed);

        CHECK_STATUS(hvd_state_import(saved.data, saved.size - 1, pick), HVD_ERR_FILE);
        steps_run(a, 3, 4, owed);
        check_owed(a, owed, 1);
        free(saved.data);
    }
}

CASE(state, a_rank_that_has_joined_follows_the_others_rescale)
{
    start("HVD_SELECTIVE=0");
    trial a = {.count = 3001, .options = {.codec = "q1", .name = "a"}};
    double owed[3001] = {0};
    steps_run(a, 0, 1, owed);
    if (world.rank > 0) {
        CHECK_OK(hvd_state_rescale(0.5, NULL));
        check_owed(a, owed, 0.5);
    }
    CHECK_OK(hvd_join(NULL, NULL));
}

CASE(state, each_name_has_its_own_figures)
{
    enum { COUNT = 40000 };
    start("HVD_SELECTIVE=0");
    trial a = {.count = COUNT,
               .options = {.codec = "q1", .name = "a", .algorithm = HVD_ALGORITHM_TREE}};
    steps_run(a, 0, 2, NULL);
    steps_run((trial){.count = COUNT, .options = {.codec = "q2,momentum=0.9", .name = "b"}}, 0, 1,
              NULL);
    hvd_statistics of_a = stats_of("a");
    hvd_statistics of_b = stats_of("b");
    hvd_statistics all = library_stats();
    CHECK(of_a.calls == 2 && of_a.raw_bytes == 2 * COUNT * sizeof(float) && of_b.calls == 1);
    CHECK(of_a.wire_bytes > 0 && of_a.wire_bytes + of_b.wire_bytes == all.wire_bytes);
    CHECK_CONTAINS(of_a.codec, "q1");
    CHECK_TEXT(of_a.algorithm, "tree");

    double values = (double)world_sum((long)of_a.state_bytes) / sizeof(float) / library_nodes();
    CHECK_THAT(values >= COUNT && values <= COUNT + world.size * HVD_BLOCK, "%g a node", values);
    CHECK(of_b.state_bytes == 2 * of_a.state_bytes && all.state_bytes == 3 * of_a.state_bytes);
    for (int step = 2; step < 4; step++) {
        CHECK_OK(hvd_state_mark(NULL));
        steps_run(a, step, step + 1, NULL);
        CHECK(library_stats().state_bytes == 2 * all.state_bytes);
    }
    CHECK_STATUS(hvd_stats_of(NAMED("c"), &all), HVD_ERR_ARGUMENT);
    CHECK_STATUS(hvd_stats_of(NAMED("a"), NULL), HVD_ERR_ARGUMENT);
}

/* bf16 rounds every sum of these down to a whole number, so a node keeps its ranks' fractions. */
static long double just_over_one(const trial *t, int rank, size_t index)
{
    (void)t, (void)rank;
    return 1 + (long double)(index % 7) * 0x1p-12L;
}

CASE(state, the_residuals_norm_is_what_rounding_left)
{
    start("HVD_SELECTIVE=0");
    size_t blocks = 10 + scaled(5000);
    for (hvd_type type = HVD_FLOAT32; type <= HVD_FLOAT64; type++) {
        steps_run((trial){.count = blocks * HVD_BLOCK + 5,
                          .type = type,
                          .data = just_over_one,
                          .options = {.codec = "bf16,feedback=1", .name = types[type].name}},
                  0, 1, NULL);
        CHECK_OK(hvd_state_rescale(-0x1p12, NAMED(types[type].name)));
        double norm = stats_of(types[type].name).residual_norm;
        long of_one_rank = 0;
        for (size_t i = 0; i < blocks * HVD_BLOCK; i++)
            of_one_rank += (long)(i % 7 * (i % 7));
        long got = world_sum(lround(norm * norm));
        long wanted = of_one_rank * world_sum(hvd_local_size());
        CHECK_THAT(norm > 0 && got == wanted, "the squares add up to %ld, not %ld", got, wanted);
    }
    double both = hypot(stats_of("float32").residual_norm, stats_of("float64").residual_norm);
    CHECK(fabs(stats_of(NULL).residual_norm - both) < 1e-12 * both);
}

CASE(state, statistics_of_a_later_release_get_zeros_in_their_new_fields)
{
    start("HVD_SELECTIVE=0");
    steps_run((trial){.count = 3001, .options = {.codec = "q1", .name = "a"}}, 0, 1, NULL);
    hvd_statistics cut = {.size = offsetof(hvd_statistics, predicted_seconds)};
    CHECK_STATUS(hvd_stats_of(NAMED("a"), &cut), HVD_ERR_ARGUMENT);
    hvd_statistics newer[2] = {{.size = sizeof newer}, {.calls = 77}};
    CHECK_OK(hvd_stats(newer));
    CHECK(newer[0].state_bytes > 0 && newer[1].calls == 0);
}

CASE(state, nothing_works_outside_init)
{
    size_t size = 0;
    hvd_statistics stats = HVD_STATISTICS_INIT;
    CHECK_STATUS(hvd_state_save("unused"), HVD_ERR_STATE);
    CHECK_STATUS(hvd_state_export(NULL, 0, &size, NULL), HVD_ERR_STATE);
    CHECK_STATUS(hvd_state_mark(NULL), HVD_ERR_STATE);
    CHECK_STATUS(hvd_stats_of(NULL, &stats), HVD_ERR_STATE);
}
