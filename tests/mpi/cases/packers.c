/* lossless, abs:, rel: and fp32, on whatever layout the launch has. It needs two ranks or more. */
#include "tests/mpi/plan.h"

#include <math.h>
#include <string.h>

/* Slow waves, far from zero, that differ between ranks. */
static long double smooth(const trial *t, int rank, size_t index)
{
    return t->parameter * (3 + sinl((long double)index / 700 + rank));
}

/* Blocks of every kind that a packer tells apart. */
static long double motley(const trial *t, int rank, size_t index)
{
    long double value = typical(t, rank, index);
    switch (index / HVD_BLOCK % 8) {
    case 0: return 0;
    case 1: return index % 5 ? 0 : value;
    case 2: return index % 2 ? -0.0L : ldexpl(value, -(int)(index % 40));
    case 3: return index % 64 == 5 && rank == 0 ? INFINITY : value;
    case 4: return index % 64 == 9 && rank == 1 ? NAN : value;
    case 5: return index % 64 == 1 ? types[t->type].largest / 64 : value;
    default: return value;
    }
}

/* The last rank alone has the call's peak, which is the parameter. */
static long double lopsided(const trial *t, int rank, size_t index)
{
    return t->parameter * typical(t, rank, index) * (rank == world.size - 1 ? 0.5L : 1e-4L);
}

/* The share of an exact call's bytes that `codec` sends. */
static double share_sent(trial t, const char *codec, bool same_result)
{
    t.options.codec = "none";
    outcome exact = trial_run(t);
    t.options.codec = codec;
    outcome packed = trial_run(t);
    CHECK_THAT(!packed.stats.bypassed, "bypassed: %s", packed.stats.bypassed);
    bool rounds_each_message = strcmp(codec, "fp32") == 0;
    CHECK(rounds_each_message ? packed.stats.encodings >= 2
                              : packed.stats.encodings == !same_result);
    CHECK_THAT(!same_result || packed.digest == exact.digest, "the result is not the exact one");
    return (double)packed.wire_bytes / (double)exact.wire_bytes;
}

static trial varied(int number)
{
    return (trial){.count = 5003 + scaled(60000),
                   .type = number % FLOAT_TYPES,
                   .op = number % 2 ? HVD_AVERAGE : HVD_SUM,
                   .options = {.algorithm = HVD_ALGORITHM_AUTO + number / FLOAT_TYPES % 4,
                               .prescale = number % 5 ? 0 : 0.3,
                               .postscale = number % 3 ? 0 : -7},
                   .offset = memory_is_device ? 0 : number % 3,
                   .data = motley,
                   .seed = number,
                   .in_place = number / 2 % 2};
}

CASE(packers, lossless_gives_the_exact_bytes_in_fewer)
{
    start("HVD_SELECTIVE=0");
    for (int number = 0; number < 4 * FLOAT_TYPES; number++) {
        trial t = varied(number);
        t.op = number % 7 == 6 ? HVD_MAX : t.op;
        CHECK(share_sent(t, "lossless", true) < 0.9);
    }
    CHECK(share_sent((trial){.count = 20000}, "lossless", true) < 0.88);
    CHECK(share_sent((trial){.count = 20000, .data = constant}, "lossless", true) < 0.02);
}

CASE(packers, abs_holds_its_bound_on_every_element)
{
    static const char *const codecs[] = {"abs:1e-3", "abs:0.25", "abs:1e-12", "abs:1e-300",
                                         "abs:1e300"};
    start("HVD_SELECTIVE=0");
    for (int number = 0; number < 4 * FLOAT_TYPES; number++) {
        trial t = varied(number);
        t.options.codec = codecs[number % LENGTH(codecs)];
        CHECK(trial_run(t).stats.encodings == 1);
    }
}

CASE(packers, abs_shrinks_a_smooth_field_alike_on_every_algorithm)
{
    start("HVD_SELECTIVE=0");
    trial t = {.count = 20001, .type = HVD_FLOAT64, .data = smooth, .parameter = 1e6};
    CHECK(share_sent(t, "abs:200", false) < 0.15);
    t.options.codec = "abs:200";
    uint64_t digest = trial_run(t).digest;
    for (int algorithm = FIRST_SCHEDULE; algorithm < ALGORITHMS; algorithm++) {
        t.options.algorithm = algorithm;
        CHECK(trial_run(t).digest == digest);
    }
}

CASE(packers, abs_keeps_the_largest_values_finite)
{
    start("HVD_SELECTIVE=0");
    trial_run((trial){.count = 1000,
                      .type = HVD_FLOAT16,
                      .op = HVD_AVERAGE,
                      .options.codec = "abs:1000",
                      .data = constant,
                      .parameter = types[HVD_FLOAT16].largest});
}

CASE(packers, rel_holds_its_bound_on_every_element)
{
    static const char *const codecs[] = {"rel:1e-3", "rel:0.25", "rel:1e-9", "rel:1e-16",
                                         "rel:1e-6"};
    start("HVD_SELECTIVE=0");
    for (int number = 0; number < 4 * FLOAT_TYPES; number++) {
        trial t = varied(number);
        t.options.codec = codecs[number % LENGTH(codecs)];
        t.keeps_zeros = true;
        CHECK(trial_run(t).stats.encodings == 1);
        t.data = lopsided;
        t.parameter = 100;
        CHECK(trial_run(t).stats.encodings == 1);
    }
}

CASE(packers, doubles_shrink_alike_at_any_scale)
{
    static const long double scales[] = {1e-200L, 1e-60L, 1, 1e200L};
    start("HVD_SELECTIVE=0");
    trial t = {.count = 20001, .type = HVD_FLOAT64, .data = lopsided};
    for (size_t i = 0; i < LENGTH(scales); i++) {
        t.parameter = scales[i];
        t.options.algorithm = FIRST_SCHEDULE + (int)i % 3;
        CHECK(share_sent(t, "rel:1e-6", false) < 0.3);
        CHECK(share_sent(t, "rel:1e-12", false) < 0.62);
        CHECK(share_sent(t, "fp32", false) < 0.46);
    }
    t = (trial){.count = 20001, .type = HVD_FLOAT64, .data = constant, .no_rounding = true};
    CHECK(share_sent(t, "rel:1e-6", false) < 0.02);
    CHECK(share_sent(t, "fp32", false) < 0.02);
}

CASE(packers, fp32_holds_its_limit_and_leaves_narrower_types_exact)
{
    start("HVD_SELECTIVE=0");
    for (int number = 0; number < 4 * FLOAT_TYPES; number++) {
        trial t = varied(number);
        t.options.codec = "fp32";
        if (t.type != HVD_FLOAT64 && number < FLOAT_TYPES)
            CHECK_TEXT(run_bypassed(t).stats.bypassed, "no smaller than the type");
        t.type = HVD_FLOAT64;
        t.keeps_zeros = true;
        CHECK(trial_run(t).stats.encodings >= 2);
        t.data = typical; /* whose error no huge value hides */
        CHECK(trial_run(t).stats.encodings >= 2);
    }
}

/* Each term is a float32. Their sum is one too, but float32 would lose it on the way. */
static long double cancelling(const trial *t, int rank, size_t index)
{
    (void)t, (void)index;
    return rank == 0 ? 0x1p30L : rank == 1 ? 1 : rank == 2 ? -0x1p30L : 0;
}

CASE(packers, fp32_adds_in_float64)
{
    if (world.size < 3) {
        case_skip("two terms are rounded once in any type");
        return;
    }
    start("HVD_NODE_MAP=rank HVD_SELECTIVE=0");
    trial t = {.count = 5000,
               .type = HVD_FLOAT64,
               .options = {.codec = "fp32", .algorithm = HVD_ALGORITHM_DIRECT},
               .data = cancelling,
               .no_rounding = true};
    CHECK_TEXT(trial_run(t).stats.codec, "fp32");
}
