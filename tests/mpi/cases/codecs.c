/* Lossy allreduce, on whatever layout the launch has. It needs two ranks or more. */
#include "tests/mpi/plan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const every_codec[] = {"bf16", "fp16", "q1", "q2", "q2.5", "q3",
                                          "q4",   "q5",   "q6", "q7", "q8"};
static const char *const each_family[] = {"bf16", "fp16", "q4"};

static void start_always_coding(void)
{
    start("HVD_SELECTIVE=0");
}

CASE(codecs, every_codec_and_float_type)
{
    start_always_coding();
    for (size_t c = 0; c < LENGTH(every_codec); c++)
        for (int type = 0; type < FLOAT_TYPES; type++) {
            /* With four types, each codec meets every algorithm. */
            trial t = {.count = 8000 + scaled(24000) + c,
                       .type = type,
                       .op = (c + type / 2) % 2 ? HVD_AVERAGE : HVD_SUM,
                       .options = {.codec = every_codec[c],
                                   .algorithm = HVD_ALGORITHM_AUTO + (c + type) % 4},
                       .in_place = (c / 2 + type) % 2,
                       .seed = c};
            run_coded(t, every_codec[c]);
        }
}

CASE(codecs, many_groups_with_scales)
{
    start_always_coding();
    for (int algorithm = FIRST_SCHEDULE; algorithm < ALGORITHMS; algorithm++) {
        trial t = {
            .count = 8000 + scaled(700000),
            .op = HVD_AVERAGE,
            .options = {.codec = "q4", .algorithm = algorithm, .prescale = 3, .postscale = -0.1},
            .in_place = algorithm % 2};
        outcome o = run_coded(t, "q4");
        CHECK_TEXT(o.stats.algorithm, algorithm_names[algorithm]);
        if (algorithm == HVD_ALGORITHM_DIRECT)
            CHECK(o.stats.encodings == 2);
    }
}

/* Also shows that the last partial block is exact, since the reference holds it to that. */
CASE(codecs, few_blocks_and_odd_addresses)
{
    static const size_t counts[] = {1, HVD_BLOCK - 1, HVD_BLOCK, HVD_BLOCK + 1, 3 * HVD_BLOCK + 77};
    start_always_coding();
    for (int algorithm = HVD_ALGORITHM_AUTO; algorithm < ALGORITHMS; algorithm++)
        for (size_t i = 0; i < LENGTH(counts) * LENGTH(each_family); i++) {
            trial t = {
                .count = counts[i % LENGTH(counts)],
                .type = (i + algorithm) % FLOAT_TYPES,
                .options = {.codec = each_family[i / LENGTH(counts)], .algorithm = algorithm},
                .in_place = i % 2};
            t.offset = types[t.type].size + (memory_is_device ? 0 : i % 3);
            outcome o = trial_run(t);
            if (t.count >= HVD_BLOCK)
                CHECK_TEXT(o.stats.codec, t.options.codec);
        }
}

static hvd_status call_without_last_rank(const trial *t, void *input, void *output)
{
    size_t bytes = t->count / HVD_BLOCK * HVD_BLOCK * types[t->type].size;
    void *zeros = memset(host_alloc(bytes), 0, bytes);
    if (world_is_last())
        memory_upload(input, zeros, bytes);
    free(zeros);
    return trial_call(t, input, output);
}

CASE(codecs, leaving_out_a_rank_trips_the_q4_limit)
{
    start_always_coding();
    for (int algorithm = FIRST_SCHEDULE; algorithm < ALGORITHMS; algorithm++)
        run_coded((trial){.count = 8000 + scaled(60000),
                          .options = {.codec = "q4", .algorithm = algorithm},
                          .in_place = true,
                          .call = call_without_last_rank,
                          .must_be_faulty = true},
                  "q4");
}

/* Runs `t` with each kind of codec, on each schedule in turn. */
static void run_each_family(trial t)
{
    static int turn;
    turn++;
    t.count = 40 * HVD_BLOCK;
    for (size_t c = 0; c < LENGTH(each_family); c++) {
        t.options.codec = each_family[c];
        t.options.algorithm = FIRST_SCHEDULE + (c + turn) % 3;
        CHECK_TEXT(trial_run(t).stats.codec, each_family[c]);
    }
    t.options.algorithm = HVD_ALGORITHM_AUTO; /* on a slow link, two nodes then swap */
    t.op = HVD_AVERAGE;
    CHECK_TEXT(trial_run(t).stats.codec, t.options.codec);
}

static void run_each_family_and_type(trial t)
{
    for (t.type = 0; is_float(t.type); t.type++)
        run_each_family(t);
}

CASE(codecs, zeros_stay_zeros)
{
    start_always_coding();
    run_each_family_and_type((trial){.data = constant, .no_rounding = true});
}

CASE(codecs, constant_data)
{
    start_always_coding();
    run_each_family_and_type((trial){.op = HVD_AVERAGE, .data = constant, .parameter = 0.7});
}

static long double rare_specials(const trial *t, int rank, size_t index)
{
    static const float specials[] = {INFINITY, NAN, -INFINITY};
    size_t nth = index / 701;
    if (index % 701 == 5 && nth % (size_t)world.size == (size_t)rank)
        return specials[nth % LENGTH(specials)];
    return typical(t, rank, index);
}

CASE(codecs, infinity_and_nan_come_out_and_spoil_only_their_block)
{
    start_always_coding();
    run_each_family_and_type((trial){.data = rare_specials});
    run_each_family((trial){0});
}

/* In each block, one rank's values are as large as can be. */
static long double largest_on_one_rank(const trial *t, int rank, size_t index)
{
    long double value = mix(1, index) & 1 ? types[t->type].largest : -types[t->type].largest;
    return index / HVD_BLOCK % (size_t)world.size == (size_t)rank ? value : 0;
}

static long double sum_just_fits(const trial *t, int rank, size_t index)
{
    (void)rank;
    return types[t->type].largest / world.size * (mix(1, index) & 1 ? 0.999 : -0.999);
}

CASE(codecs, largest_values_stay_finite)
{
    start_always_coding();
    for (hvd_type type = 0; is_float(type); type++) /* in float16 such a sum goes exact */
        run_each_family((trial){.type = type,
                                .op = type == HVD_FLOAT16 ? HVD_AVERAGE : HVD_SUM,
                                .data = largest_on_one_rank});
    run_each_family_and_type((trial){.data = sum_just_fits});
    run_each_family(
        (trial){.type = HVD_FLOAT16, .op = HVD_AVERAGE, .data = constant, .parameter = 65504});
}

static long double magnified(const trial *t, int rank, size_t index)
{
    return typical(t, rank, index) * t->parameter;
}

static void run_magnified(hvd_type type, long double factor)
{
    run_each_family((trial){.type = type, .data = magnified, .parameter = factor});
}

CASE(codecs, denormals_and_values_whose_squares_leave_the_range)
{
    start_always_coding();
    run_magnified(HVD_FLOAT32, 1e-40);
    run_magnified(HVD_FLOAT32, 1e-25);
    run_magnified(HVD_FLOAT32, 1e25);
    run_magnified(HVD_FLOAT16, 1e-5);
    run_magnified(HVD_BFLOAT16, 1e-38);
}

CASE(codecs, float64_beyond_the_range_of_float32)
{
    start_always_coding();
    run_magnified(HVD_FLOAT64, 1e300);
    run_magnified(HVD_FLOAT64, 1e-300);
    run_magnified(HVD_FLOAT64, 1e-315L);
}
