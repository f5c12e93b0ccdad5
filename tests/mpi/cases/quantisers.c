/* The one-round codecs in whole calls: their bytes, their limits, hard data and feedback. */
#include "tests/mpi/quantisers.h"
#include "tests/mpi/series.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct sized {
    const char *codec;
    double bits; /* a value, by its formula; tbq's are those of one term */
} sized;

static const sized stateless[] = {{"onebit,feedback=0", 1.25},
                                  {"tbq:0.05,feedback=0", 2},
                                  {"terngrad", 2.25},
                                  {"minmax:8", 8.5},
                                  {"minmax:3,stochastic=1", 3.5},
                                  {"dithering:64", 8.25},
                                  {"dithering:7,levels=natural", 4.25},
                                  {"terngrad:2.5", 2.25},
                                  {"dithering:15,norm=l2", 5.25},
                                  {"randomk:0.05,feedback=0", 1.6}};

static bool is(const char *codec, const char *name)
{
    return strncmp(codec, name, strlen(name)) == 0;
}

/* Each value goes n - 1 times as part of a sum, and n - 1 times as the result. */
static void check_bytes(const sized *s, const trial *t, double wire_bytes)
{
    int nodes = library_nodes();
    double result = is(s->codec, "tbq") ? ceil(log2(2 * nodes + 1)) : s->bits;
    double widest_part = t->options.algorithm == HVD_ALGORITHM_DIRECT ? s->bits : result;
    double bytes_a_bit = (nodes - 1) * (double)t->count / 8;
    CHECK_THAT(wire_bytes >= 0.99 * (s->bits + result) * bytes_a_bit &&
                   wire_bytes <= 1.1 * (widest_part + result) * bytes_a_bit,
               "%g bits a value on the wire", wire_bytes / bytes_a_bit / 2);
}

CASE(quantisers, every_float_type_within_the_limit_and_the_bytes)
{
    start("HVD_SELECTIVE=0");
    for (size_t c = 0; c < LENGTH(stateless); c++)
        for (int type = 0; type < FLOAT_TYPES; type++) {
            /* With four types, each codec meets every algorithm. */
            trial t = {.count = (300 + (type == HVD_FLOAT32 ? scaled(1000) : c)) * HVD_BLOCK,
                       .type = type,
                       .op = (c + type / 2) % 2 ? HVD_AVERAGE : HVD_SUM,
                       .options = {.codec = stateless[c].codec,
                                   .algorithm = FIRST_SCHEDULE + (c + type) % 3},
                       .in_place = (c / 2 + type) % 2,
                       .seed = c};
            outcome o = trial_run(t);
            CHECK_TEXT(o.stats.codec, stateless[c].codec);
            check_bytes(&stateless[c], &t, (double)o.wire_bytes);
        }
}

/* Runs `t` with each codec but the one named, on each schedule in turn. */
static void run_all_but(const char *left_out, trial t)
{
    static int turn;
    turn++;
    t.count = t.count ? t.count : 12 * HVD_BLOCK;
    for (size_t c = 0; c < LENGTH(stateless); c++) {
        t.options.codec = stateless[c].codec;
        t.options.algorithm = FIRST_SCHEDULE + (c + turn) % 3;
        if (!left_out || !is(t.options.codec, left_out))
            CHECK_TEXT(trial_run(t).stats.codec, t.options.codec);
    }
}

static void run_all(trial t)
{
    run_all_but(NULL, t);
}

CASE(quantisers, tiny_tensors_zeros_and_constants)
{
    start("HVD_SELECTIVE=0");
    run_all((trial){.count = HVD_BLOCK, .type = HVD_BFLOAT16});
    run_all((trial){.count = 3 * HVD_BLOCK + 77, .offset = sizeof(float)});
    run_all((trial){.data = constant, .no_rounding = true});
    run_all((trial){.type = HVD_FLOAT64, .data = constant, .no_rounding = true});
    /* These three send the block's own magnitude, and so a constant exactly. */
    static const char *const exact[] = {"onebit,feedback=0", "terngrad", "minmax:1"};
    for (size_t c = 0; c < LENGTH(exact); c++)
        trial_run((trial){.count = 1024,
                          .options.codec = exact[c],
                          .data = constant,
                          .parameter = -0.75,
                          .no_rounding = true});
    run_all((trial){.data = constant, .parameter = 0.7});
}

static long double rare_specials(const trial *t, int rank, size_t index)
{
    static const float specials[] = {INFINITY, NAN, -INFINITY};
    size_t nth = index / 401;
    if (index % 401 == 5 && nth % (size_t)world.size == (size_t)rank)
        return specials[nth % LENGTH(specials)];
    return typical(t, rank, index);
}

CASE(quantisers, infinity_and_nan_spoil_only_their_block)
{
    start("HVD_SELECTIVE=0");
    for (int type = 0; type < FLOAT_TYPES; type++)
        run_all_but("randomk", (trial){.type = type, .data = rare_specials});
}

static const char *const with_feedback[] = {"onebit",
                                            "tbq:0.05",
                                            "randomk:0.1",
                                            "minmax:4,feedback=1",
                                            "terngrad:2,feedback=1",
                                            "dithering:15,feedback=1"};

CASE(quantisers, infinity_comes_out_and_does_not_stay)
{
    enum { COUNT = 8 * HVD_BLOCK, SPOILT = 700 };
    start("HVD_SELECTIVE=0");
    for (size_t c = 0; c < LENGTH(with_feedback); c++) {
        check_context("%s", with_feedback[c]);
        hvd_options options = {.codec = with_feedback[c],
                               .name = with_feedback[c],
                               .algorithm = FIRST_SCHEDULE + c % 3};
        for (int step = 0; step < 3; step++) {
            float values[COUNT];
            for (size_t i = 0; i < COUNT; i++)
                values[i] = (float)typical(&(trial){0}, world.rank, i);
            values[SPOILT] = step == 1 && world_is_last() ? INFINITY : 0;
            sum_floats(values, values, COUNT, options);
            CHECK(step != 1 || !isfinite(values[SPOILT]));
            for (size_t i = 0; step != 1 && i < COUNT; i++)
                CHECK_THAT(fabsf(values[i]) < 100, "step %d gives %g", step, values[i]);
        }
    }
}

static long double magnified(const trial *t, int rank, size_t index)
{
    return typical(t, rank, index) * t->parameter;
}

CASE(quantisers, denormals_and_float64_beyond_float32)
{
    start("HVD_SELECTIVE=0");
    run_all((trial){.data = magnified, .parameter = 1e-40});
    run_all((trial){.data = magnified, .parameter = 1e25});
    run_all((trial){.type = HVD_FLOAT64, .data = magnified, .parameter = 1e300});
    run_all((trial){.type = HVD_FLOAT64, .data = magnified, .parameter = 1e-315L});
}

/* Groups are scaled on their way, and the threshold must be scaled with them. */
CASE(quantisers, tbq_keeps_its_threshold_at_any_magnitude)
{
    static const struct {
        hvd_type type;
        int power;
    } magnitudes[] = {{HVD_FLOAT32, 120},  {HVD_FLOAT32, -140}, {HVD_FLOAT64, 900},
                      {HVD_FLOAT64, -900}, {HVD_FLOAT64, 0},    {HVD_FLOAT16, -20}};
    start("HVD_SELECTIVE=0 HVD_NODE_MAP=rank");
    for (size_t i = 0; i < LENGTH(magnitudes); i++) {
        char codec[64];
        double threshold = ldexp(1, magnitudes[i].power);
        snprintf(codec, sizeof codec, "tbq:%.17g,feedback=0", threshold);
        trial t = {.count = 1024,
                   .type = magnitudes[i].type,
                   .options = {.codec = codec, .algorithm = FIRST_SCHEDULE + i % 3},
                   .data = constant,
                   .parameter = -threshold,
                   .no_rounding = true};
        CHECK_CONTAINS(trial_run(t).stats.codec, "tbq");
    }
}

CASE(quantisers, feedback_loses_nothing_on_any_schedule)
{
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < LENGTH(with_feedback) * 3; i++) {
        char name[16];
        snprintf(name, sizeof name, "series %zu", i);
        trial each = {.count = 2000 + scaled(8000) + i,
                      .type = i % FLOAT_TYPES,
                      .options = {.codec = with_feedback[i / 3],
                                  .name = name,
                                  .algorithm = FIRST_SCHEDULE + i % 3},
                      .in_place = i % 2};
        series_outcome o = series_run((series){each, .steps = 4});
        CHECK_TEXT(o.stats.codec, each.options.codec);
        CHECK(o.left_over > 0);
    }
}
