/* q:nmse=, and the error that hvd_stats reports. */
#include "tests/mpi/quantisers.h"
#include "tests/mpi/series.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const TARGET = "q:nmse=0.001";

enum { CHECK_BYTES = 16 << 10 }; /* as the manual gives it */

typedef struct landing {
    double error, estimate;
    double bits; /* a value and hop, without one check */
} landing;

/* Sums `t`'s data, and compares the result with the exact sum. */
static landing land(const trial *t)
{
    float *values = host_alloc(t->count * sizeof *values);
    for (size_t i = 0; i < t->count; i++)
        values[i] = (float)t->data(t, world.rank, i);
    uint64_t before = library_stats().wire_bytes;
    sum_floats(values, values, t->count, t->options);
    hvd_statistics after = library_stats();

    double error = 0, energy = 0;
    for (size_t i = 0; i < t->count; i++) {
        double sum = 0;
        for (int rank = 0; rank < world.size; rank++)
            sum += (float)t->data(t, rank, i);
        error += (values[i] - sum) * (values[i] - sum);
        energy += sum * sum;
    }
    free(values);
    double bits = 8.0 * (double)world_sum((long)(after.wire_bytes - before));
    bits = bits / (2 * (library_nodes() - 1)) - (isnan(after.estimated_nmse) ? 0 : 8 * CHECK_BYTES);
    return (landing){error / energy, after.estimated_nmse, bits / (double)t->count};
}

static long double alike(const trial *t, int rank, size_t index)
{
    (void)rank;
    return typical(t, 0, index);
}

static long double one_loud_rank(const trial *t, int rank, size_t index)
{
    return typical(t, rank, index) * (rank == 1 ? 100 : 1);
}

/* What the nodes might drop is just what they have in common. */
static long double weak_blocks_alike(const trial *t, int rank, size_t index)
{
    return index / HVD_BLOCK % 4 ? alike(t, rank, index) / 4 : typical(t, rank, index);
}

CASE(quantisers, a_target_is_met_closely_and_the_error_reported)
{
    static trial_data *const kinds[] = {typical, alike, one_loud_rank, weak_blocks_alike};
    static const double targets[] = {1e-5, 1e-3, 1e-2, 1e-1};
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < LENGTH(kinds) * 3; i++) {
        char codec[32];
        double target = targets[(i + i / 3 * 2 + 2) % LENGTH(targets)];
        snprintf(codec, sizeof codec, "q:nmse=%g", target);
        trial t = {.count = (600 + scaled(600)) * HVD_BLOCK,
                   .options = {.codec = codec, .algorithm = FIRST_SCHEDULE + i % 3},
                   .data = kinds[i / 3]};
        check_context("%s, data %zu, %s", codec, i / 3, algorithm_names[t.options.algorithm]);
        landing l = land(&t);
        CHECK_THAT(l.error > 0.7 * target && l.error < 1.1 * target, "the error is %g", l.error);
        CHECK_THAT(fabs(l.estimate / l.error - 1) < 0.2, "%g is reported as %g", l.error,
                   l.estimate);
    }
}

static long double mostly_weak(const trial *t, int rank, size_t index)
{
    return typical(t, rank, index) * (index / HVD_BLOCK % 4 ? 1e-4L : 1);
}

CASE(quantisers, a_target_takes_the_bits_that_the_data_needs)
{
    start("HVD_SELECTIVE=0");
    trial t = {.count = (600 + scaled(600)) * HVD_BLOCK, .options.codec = TARGET, .data = typical};
    t.options.algorithm = HVD_ALGORITHM_DIRECT;
    landing usual = land(&t);

    char fewer[16];
    snprintf(fewer, sizeof fewer, "q%g", floor(10 * usual.bits) / 10 - 0.2);
    t.options.codec = fewer;
    CHECK_THAT(land(&t).error > 1e-3, "%s meets the target too", fewer);

    t.options.codec = TARGET;
    t.data = mostly_weak;
    CHECK(land(&t).bits < usual.bits / 2);
}

/* Rank 1 takes back all but the parameter's share of what the others add. */
static long double cancelling(const trial *t, int rank, size_t index)
{
    return alike(t, rank, index) * (rank == 1 ? 1 + t->parameter - world.size : 1);
}

/* Equal values rotate onto a lattice, where the widths' mean errors do not hold. */
static long double equal(const trial *t, int rank, size_t index)
{
    (void)t, (void)rank, (void)index;
    return 0.7;
}

/* Such blocks are rounded alike whatever their random signs, and so on every node. */
static long double two_a_block(const trial *t, int rank, size_t index)
{
    (void)t, (void)rank;
    return index % HVD_BLOCK == 3 ? 1 : index % HVD_BLOCK == 70 ? 0.3 : 0;
}

/* Each node's own spikes hide from it what all of them have in common. */
static long double spikes_on_common_ground(const trial *t, int rank, size_t index)
{
    return index % HVD_BLOCK == (size_t)rank ? 1 : 0.02L * (mix(t->seed, index) & 1 ? 1 : -1);
}

/* What is left of these is about the rounding of a block's scale, and parallel to it. */
static long double spikes_that_cancel(const trial *t, int rank, size_t index)
{
    (void)t;
    return index % HVD_BLOCK != 3 || rank > 1 ? 0 : rank == 0 ? 1 : 1.39e-4L - 1;
}

CASE(quantisers, a_target_holds_on_any_data)
{
    static const trial kinds[] = {{.data = cancelling, .parameter = 0.3},
                                  {.data = cancelling, .parameter = 0.01},
                                  {.data = cancelling, .parameter = 1e-4},
                                  {.data = equal},
                                  {.data = spikes_that_cancel},
                                  {.data = two_a_block},
                                  {.data = spikes_on_common_ground}};
    static const double targets[] = {1e-6, 1e-4, 1e-2, 0.3};
    start("HVD_SELECTIVE=0 HVD_NODE_MAP=rank");
    for (size_t i = 0; i < LENGTH(kinds) * LENGTH(targets); i++) {
        char codec[32];
        double target = targets[i % LENGTH(targets)];
        snprintf(codec, sizeof codec, "q:nmse=%g", target);
        trial t = kinds[i / LENGTH(targets)];
        t.count = (size_t)(64 + scaled(200)) * HVD_BLOCK;
        t.options = (hvd_options){.codec = codec, .algorithm = FIRST_SCHEDULE + (i + i / 4) % 4};
        check_context("%s, data %zu", codec, i / LENGTH(targets));
        landing l = land(&t);
        /* An exact sum of cancelling floats has a rounding error too. */
        double rounding =
            t.data == cancelling ? pow(1e-7 * world.size / (double)t.parameter, 2) : 0;
        CHECK_THAT(l.error <= 1.25 * target + (l.estimate == 0 ? rounding : 0), "the error is %g",
                   l.error);
        CHECK_THAT(l.estimate == 0 || fabs(l.estimate / l.error - 1) < 0.2, "%g is reported as %g",
                   l.error, l.estimate);
    }
}

CASE(quantisers, a_missed_target_is_refined_before_it_goes_exact)
{
    start("HVD_SELECTIVE=0");
    trial t = {
        .count = 100000, .options.codec = "q:nmse=0.01", .data = cancelling, .parameter = 0.3};
    landing refined = land(&t);
    CHECK_THAT(refined.estimate > 0 && refined.bits < 24, "it took %g bits", refined.bits);
    t.parameter = 0;
    CHECK(land(&t).estimate == 0);
}

static long double magnified(const trial *t, int rank, size_t index)
{
    return typical(t, rank, index) * t->parameter;
}

static long double with_specials(const trial *t, int rank, size_t index)
{
    if (index % 4001 == 5 && rank == 1)
        return index % 2 ? INFINITY : NAN;
    return typical(t, rank, index);
}

CASE(quantisers, a_target_holds_for_every_type_and_magnitude)
{
    static const trial dense[] = {
        {.type = HVD_FLOAT16, .op = HVD_AVERAGE},
        {.type = HVD_BFLOAT16, .in_place = true},
        {.data = with_specials},
        {.type = HVD_FLOAT64, .data = with_specials},
        {.data = magnified, .parameter = 1e-40},
        {.data = magnified, .parameter = 1e30},
        {.type = HVD_FLOAT64, .data = magnified, .parameter = 1e300},
        {.type = HVD_FLOAT64, .data = magnified, .parameter = 1e-315L},
    };
    start("HVD_SELECTIVE=0 HVD_NODE_MAP=rank");
    for (size_t i = 0; i < LENGTH(dense); i++) {
        trial t = dense[i];
        t.count = 200 * HVD_BLOCK + 77;
        t.options = (hvd_options){.codec = TARGET, .algorithm = FIRST_SCHEDULE + i % 3};
        double reported = trial_run(t).stats.estimated_nmse;
        CHECK_THAT(reported > 0.5e-3 && reported < 1.2e-3, "it reports %g", reported);
    }
    CHECK(trial_run((trial){.count = HVD_BLOCK, .options.codec = TARGET}).stats.bypassed);
    trial zeros = {.count = 20000, .options.codec = TARGET, .data = constant, .no_rounding = true};
    CHECK(trial_run(zeros).stats.estimated_nmse == 0);
}

CASE(quantisers, a_target_gives_the_same_bytes_in_plain_c)
{
    trial t = {.count = 40000, .options.codec = TARGET};
    start("HVD_SELECTIVE=0");
    outcome best = trial_run(t);
    start("HVD_SELECTIVE=0 HVD_SIMD=scalar");
    outcome plain = trial_run(t);
    CHECK(plain.digest == best.digest && plain.stats.estimated_nmse == best.stats.estimated_nmse);
}

CASE(quantisers, a_target_with_feedback_loses_nothing)
{
    start("HVD_SELECTIVE=0");
    for (int algorithm = FIRST_SCHEDULE; algorithm < ALGORITHMS; algorithm++) {
        trial each = {.count = 10001,
                      .type = algorithm % FLOAT_TYPES,
                      .options = {.codec = "q:nmse=0.1,feedback=1",
                                  .name = algorithm_names[algorithm],
                                  .algorithm = algorithm}};
        series_outcome o = series_run((series){each, .steps = 4});
        CHECK_TEXT(o.stats.codec, each.options.codec);
        CHECK(o.left_over > 0);
        each.data = cancelling; /* every step is repeated, or goes exact */
        each.type = HVD_FLOAT32;
        each.parameter = algorithm % 2 ? 0.5 : 0.1;
        each.options.codec = algorithm % 2 ? "q:nmse=0.1,feedback=1" : "q:nmse=1e-6,feedback=1";
        CHECK_OK(hvd_state_drop(NULL));
        CHECK((series_run((series){each, .steps = 2}).left_over > 0) == algorithm % 2);
    }
}

CASE(quantisers, other_calls_report_no_error_or_no_estimate)
{
    start("HVD_SELECTIVE=0");
    static const char *const codecs[] = {"none", "lossless", "q4", "abs:0.001"};
    for (size_t c = 0; c < LENGTH(codecs); c++) {
        trial t = {.count = 20000, .options.codec = TARGET};
        CHECK(trial_run(t).stats.estimated_nmse > 0);
        t.options.codec = codecs[c];
        double estimate = trial_run(t).stats.estimated_nmse;
        CHECK(c < 2 ? estimate == 0 : isnan(estimate));
    }
    CHECK(trial_run((trial){.count = 100, .options.codec = TARGET}).stats.estimated_nmse == 0);
}

CASE(quantisers, a_target_has_one_name_and_excludes_bits)
{
    static const char *const same[] = {"q:nmse=1e-3", " Q, NMSE = .001", "q-nmse:1e-3"};
    static const char *const refused[][2] = {{"q4,nmse=1e-3", "not both"},
                                             {"q:nmse=1e-3,bits=4", "not both"},
                                             {"q:nmse=0", "from 1e-06 to 0.5"},
                                             {"q:nmse", "did you mean"},
                                             {"q:mse=0.01", "did you mean \"q:nmse=0.01\""}};
    for (size_t i = 0; i < LENGTH(same); i++) {
        hvd_codec_info info = library_describe(same[i], 0);
        CHECK_TEXT(info.name, TARGET);
    }
    for (size_t i = 0; i < LENGTH(refused); i++) {
        CHECK_STATUS(hvd_codec_describe(refused[i][0], 0, NULL), HVD_ERR_ARGUMENT);
        CHECK_CONTAINS(hvd_last_error(), refused[i][1]);
    }
}
