/* qsgd-mn, grandk-mn and their -ts forms. Needs two ranks or more. */
#include "tests/mpi/scaled_sum.h"
#include "tests/mpi/series.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const scaled_codec dense[] = {{"qsgd-mn:1", {1}},
                                     {"qsgd-mn:4", {4}},
                                     {"qsgd-mn:16", {16}},
                                     {"qsgd-mn-ts:2/6", {2, 6}},
                                     {"qsgd-mn-ts:3/5/8/12", {3, 5, 8, 12}}};

/* One of each kind. They need a name. */
static const char *const with_feedback[] = {"qsgd-mn:3,feedback=1", "qsgd-mn-ts:2/4/7,feedback=1",
                                            "grandk-mn:700", "grandk-mn-ts:2500,bits=2/5"};

static void check_dense(trial t, const scaled_codec *c)
{
    t.options.codec = c->name;
    scaled_sum sum = scaled_sum_run(t, false);
    scaled_sum_check(&sum, c, NULL);
    if (t.count > 10000)
        scaled_sum_check_bytes(&sum, c, t.count - t.count % HVD_BLOCK, t.count % HVD_BLOCK);
    free(sum.values);
}

CASE(shared_scale, qsgd_follows_its_definition)
{
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < LENGTH(dense) * FLOAT_TYPES; i++)
        check_dense((trial){.count = 12801 + scaled(20000) + i,
                            .type = i % FLOAT_TYPES,
                            .op = i % 7 < 3 ? HVD_AVERAGE : HVD_SUM,
                            .options = {.algorithm = FIRST_SCHEDULE + i % 3,
                                        .postscale = i % 3 ? 0 : -0.25},
                            .seed = i},
                    &dense[i % LENGTH(dense)]);
}

CASE(shared_scale, extreme_and_tiny_tensors)
{
    start("HVD_SELECTIVE=0");
    for (int type = 0; type < FLOAT_TYPES; type++) {
        for (size_t i = 0; i < 2; i++) {
            const scaled_codec *c = &dense[1 + 2 * i];
            trial t = {.count = 640, .type = type, .data = dyadic_on_leaders};
            t.op = i ? HVD_AVERAGE : HVD_SUM;
            t.parameter = types[type].largest / (i ? 1 : 8); /* a sum of them must fit */
            check_dense(t, c);
            t.parameter = 200 * types[type].tiniest;
            check_dense(t, c);
            check_dense((trial){.count = 128 + i, .type = type, .data = constant}, c);
            check_dense((trial){.count = 255, .type = type, .data = constant, .parameter = -3}, c);
        }
    }
}

CASE(shared_scale, buffers_may_be_apart_and_misaligned)
{
    start("HVD_SELECTIVE=0");
    for (int type = 0; type < FLOAT_TYPES; type++)
        trial_run((trial){.count = 1001,
                          .type = type,
                          .options.codec = "qsgd-mn-ts:2/6",
                          .offset = memory_is_device ? types[type].size : 1});
}

static long double alike(const trial *t, int rank, size_t index)
{
    (void)rank;
    return dyadic_on_leaders(t, 0, index);
}

/* Ranks have the same data, so draws that nodes or calls shared would add to the variances. */
static void check_unbiased(const scaled_codec *c)
{
    enum { COUNT = 8192 };
    trial t = {.count = COUNT, .options.codec = c->name, .data = alike};
    size_t calls = 6 + scaled(24);
    static allowance allowed[COUNT];
    static long double total_error[COUNT];
    long double peak = scaled_sum_peak(&t, NULL), variance = 0, each = 0, of_mean = 0;
    for (size_t i = 0; i < COUNT; i++) {
        allowed[i] = scaled_sum_allowance(&t, c, peak, i);
        variance += allowed[i].variance * calls;
        total_error[i] = 0;
    }
    for (size_t call = 0; call < calls; call++) {
        t.options.algorithm = FIRST_SCHEDULE + call % 3;
        scaled_sum sum = scaled_sum_run(t, false);
        for (size_t i = 0; i < COUNT; i++) {
            long double error = sum.values[i] - allowed[i].mean;
            total_error[i] += error;
            each += error * error;
        }
        free(sum.values);
    }
    for (size_t i = 0; i < COUNT; i++)
        of_mean += total_error[i] * total_error[i];
    CHECK_THAT(fabsl(each / variance - 1) < 0.05, "%.3Lf of the variance", each / variance);
    CHECK_THAT(fabsl(of_mean / variance - 1) < 0.12, "the mean is off by %.3Lf of its variance",
               of_mean / variance);
}

CASE(shared_scale, qsgd_is_unbiased_and_rounds_once)
{
    start("HVD_SELECTIVE=0");
    check_unbiased(&dense[1]);
    check_unbiased(&dense[3]);
}

/* The second call under a name shows the first one's residual too. */
static uint64_t digest_of_two_calls(size_t codec, hvd_algorithm algorithm, bool on_host)
{
    trial t = {.count = codec == 1 ? 4099 + scaled(150000) : 4099,
               .type = (codec + 3) % FLOAT_TYPES,
               .op = HVD_AVERAGE,
               .options = {.codec = with_feedback[codec],
                           .name = with_feedback[codec],
                           .algorithm = algorithm}};
    uint64_t digest = 0;
    for (; t.seed < 2; t.seed++) {
        scaled_sum sum = scaled_sum_run(t, on_host);
        digest = mix(digest, sum.digest);
        free(sum.values);
    }
    return digest;
}

CASE(shared_scale, bytes_depend_on_neither_algorithm_nor_lanes_nor_device)
{
    static const char *const settings[] = {"HVD_SIMD=scalar", "HVD_DEPTH=1", "HVD_DEPTH=3"};
    uint64_t first[LENGTH(with_feedback)];
    for (int way = 0; way < 3; way++) {
        start("HVD_SELECTIVE=0 %s", settings[way]);
        for (size_t i = 0; i < LENGTH(with_feedback); i++) {
            uint64_t digest = digest_of_two_calls(i, FIRST_SCHEDULE + way, way == 0);
            first[i] = way == 0 ? digest : first[i];
            CHECK_THAT(digest == first[i], "the bytes are not those of a plain C ring");
        }
    }
}

CASE(shared_scale, feedback_loses_nothing)
{
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < LENGTH(with_feedback) * 3; i++) {
        char name[16];
        snprintf(name, sizeof name, "series %zu", i);
        trial each = {.count = 3000 + i,
                      .type = (i + i / 4) % FLOAT_TYPES,
                      .options = {.codec = with_feedback[i % 4],
                                  .name = name,
                                  .algorithm = FIRST_SCHEDULE + i % 3},
                      .in_place = i % 2};
        series_outcome o = series_run((series){each, .steps = 3 + (int)scaled(6)});
        CHECK(o.stats.bypassed == NULL && o.left_over > 0);
    }
    trial each = {.count = 1000, .options = {.codec = "grandk-mn:300,momentum=0.9", .name = "m"}};
    series_run((series){each, .steps = 5, .momentum = 0.9});
}

/* `parameter` is on the last rank, in two places. */
static long double spoilt(const trial *t, int rank, size_t index)
{
    if (rank == world.size - 1 && (index == 5 || index == 2900))
        return t->parameter;
    return dyadic(&(trial){.seed = t->seed}, rank, index);
}

CASE(shared_scale, faults_come_out_and_leave_no_trace)
{
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < 2 * LENGTH(with_feedback); i++) {
        trial t = {.count = 3000,
                   .type = (i + i / 4) % FLOAT_TYPES,
                   .data = spoilt,
                   .parameter = i % 3 ? -INFINITY : NAN,
                   .options.algorithm = FIRST_SCHEDULE + i % 3};
        check_dense(t, &dense[i % LENGTH(dense)]);

        t.options.codec = with_feedback[i % 4];
        t.options.name = (char[]){(char)('a' + i), 0};
        scaled_sum faulty = scaled_sum_run(t, false);
        t.parameter = 1;
        scaled_sum next = scaled_sum_run(t, false);
        bool picks = t.options.codec[0] == 'g';
        for (size_t at = 0; at < t.count; at++) {
            CHECK(!!isnan(faulty.values[at]) == (picks || at == 5 || at == 2900));
            CHECK(fabsl(next.values[at]) < 4 * world.size);
        }
        free(faulty.values);
        free(next.values);
    }
}

/* ---- Picking ------------------------------------------------------------------------------- */

/* Which positions a name's next call picks. Ones cannot round to zero at these bits. */
static size_t find_picks(size_t count, size_t k, const char *name, bool *picked)
{
    char codec[64];
    snprintf(codec, sizeof codec, "grandk-mn:%zu,feedback=0", k);
    trial t = {count, .options = {.codec = codec, .name = name}, .data = constant, .parameter = 1};
    scaled_sum sum = scaled_sum_run(t, false);
    size_t picks = 0;
    for (size_t i = 0; i < count; i++)
        picks += picked[i] = sum.values[i] != 0;
    free(sum.values);
    return picks;
}

CASE(shared_scale, grandk_takes_every_position_in_turn)
{
    static const size_t counts_and_ks[][2] = {{128, 50}, {300, 1}, {1000, 383}, {777, 5000}};
    start("HVD_SELECTIVE=0");
    for (size_t c = 0; c < LENGTH(counts_and_ks); c++) {
        size_t count = counts_and_ks[c][0], k = counts_and_ks[c][1], total = 0;
        size_t times[1000] = {0};
        bool picked[1000];
        for (int call = 0; call < 6; call++) {
            size_t picks = find_picks(count, k, (char[]){(char)('a' + c), 0}, picked);
            CHECK(picks == (k < count ? k : count));
            total += picks;
            for (size_t i = 0; i < count; i++) {
                times[i] += picked[i];
                CHECK(times[i] == total / count || times[i] == total / count + 1);
            }
        }
    }
}

CASE(shared_scale, grandk_picks_are_scattered_and_differ_by_name)
{
    enum { COUNT = 20000, K = 2000 };
    static bool one[COUNT], other[COUNT];
    start("HVD_SELECTIVE=0");
    find_picks(COUNT, K, "one", one);
    find_picks(COUNT, K, "other", other);
    /* By chance each of these is 200, give or take 13. */
    int common = 0, neighbours = 0, early = 0;
    for (size_t i = 1; i < COUNT; i++) {
        common += one[i] && other[i];
        neighbours += one[i] && one[i - 1];
        early += one[i] && i < COUNT / 10;
    }
    CHECK_THAT(abs(common - 200) < 60 && abs(neighbours - 200) < 60 && abs(early - 200) < 60,
               "%d in common, %d neighbours, %d early", common, neighbours, early);
}

CASE(shared_scale, grandk_is_qsgd_on_its_picks)
{
    enum { COUNT = 40003, K = 15000 };
    static const scaled_codec codecs[FLOAT_TYPES] = {{"grandk-mn:15000", {4}},
                                                     {"grandk-mn-ts:15000", {4, 8}},
                                                     {"grandk-mn:15000,bits=2", {2}},
                                                     {"grandk-mn-ts:15000,bits=2/3/6", {2, 3, 6}}};
    static bool picked[FLOAT_TYPES][COUNT];
    start("HVD_SELECTIVE=0");
    for (int i = 0; i < FLOAT_TYPES; i++)
        find_picks(COUNT, K, codecs[i].name, picked[i]);
    start("HVD_SELECTIVE=0");
    for (int i = 0; i < FLOAT_TYPES; i++) {
        trial t = {COUNT, (hvd_type)i, i % 2 ? HVD_AVERAGE : HVD_SUM,
                   .options = {.codec = codecs[i].name,
                               .name = codecs[i].name,
                               .algorithm = FIRST_SCHEDULE + i % 3}};
        scaled_sum sum = scaled_sum_run(t, false);
        scaled_sum_check(&sum, &codecs[i], picked[i]);
        scaled_sum_check_bytes(&sum, &codecs[i], K, 0);
        free(sum.values);
    }
}
