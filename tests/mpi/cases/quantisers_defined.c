/* The one-round codecs against their definitions, which are written out here value by value. */
#include "tests/mpi/quantisers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A value comes out as `low` or `high`, and on average as `mean`. */
typedef struct fate {
    double low, high, mean;
} fate;

typedef struct block_facts {
    double least, greatest, peak, mean_size, norm;
} block_facts;

typedef fate definition(double x, const block_facts *block, double parameter);

static block_facts facts_of(const float *x)
{
    block_facts f = {.least = x[0], .greatest = x[0]};
    for (int i = 0; i < HVD_BLOCK; i++) {
        f.least = fmin(f.least, x[i]);
        f.greatest = fmax(f.greatest, x[i]);
        f.peak = fmax(f.peak, fabsf(x[i]));
        f.mean_size += fabsf(x[i]) / (double)HVD_BLOCK;
        f.norm = hypot(f.norm, x[i]);
    }
    return f;
}

static fate surely(double x)
{
    return (fate){x, x, x};
}

static fate between_steps(double x, double origin, double step)
{
    double low = origin + step * floor((x - origin) / step);
    return (fate){low, low + step, x};
}

static fate between_powers(double x, double top, double levels)
{
    double high = top;
    while (levels > 1 && high / 2 >= fabs(x)) {
        high /= 2;
        levels--;
    }
    double low = levels > 1 ? high / 2 : 0;
    return x < 0 ? (fate){-high, -low, x} : (fate){low, high, x};
}

static fate onebit(double x, const block_facts *block, double unused)
{
    (void)unused;
    return surely(copysign(block->mean_size, x));
}

static fate tbq(double x, const block_facts *block, double threshold)
{
    (void)block;
    return surely(fabs(x) >= threshold ? copysign(threshold, x) : 0);
}

static fate clipped(double x, const block_facts *block, double sigmas)
{
    double reach = fmin(block->peak, sigmas * block->norm / sqrt(HVD_BLOCK));
    return between_steps(fmax(fmin(x, reach), -reach), 0, reach);
}

static fate minmax_random(double x, const block_facts *block, double bits)
{
    return between_steps(x, block->least, (block->greatest - block->least) / (exp2(bits) - 1));
}

static fate minmax(double x, const block_facts *block, double bits)
{
    fate f = minmax_random(x, block, bits);
    return surely(x - f.low < f.high - x ? f.low : f.high);
}

static fate linear(double x, const block_facts *block, double levels)
{
    return between_steps(x, 0, block->peak / levels);
}

static fate linear_l2(double x, const block_facts *block, double levels)
{
    return between_steps(x, 0, block->norm / levels);
}

static fate natural(double x, const block_facts *block, double levels)
{
    return between_powers(x, block->peak, levels);
}

static fate natural_l2(double x, const block_facts *block, double levels)
{
    return between_powers(x, block->norm, levels);
}

typedef struct defined {
    const char *codec;
    definition *fate_of;
    double parameter;
    bool settles; /* merging it with zeros changes nothing */
} defined;

static const defined definitions[] = {
    {"onebit,feedback=0", onebit, 0, true},
    {"tbq:0.125,feedback=0", tbq, 0.125, false},
    {"terngrad", linear, 1, true},
    {"terngrad:1.5", clipped, 1.5, false},
    {"minmax:1", minmax, 1, true},
    {"minmax:5", minmax, 5, true},
    {"minmax:3,stochastic=1", minmax_random, 3, true},
    {"minmax:11,stochastic=1", minmax_random, 11, false},
    {"dithering:4", linear, 4, true},
    {"dithering:300", linear, 300, false},
    {"dithering:7,norm=l2", linear_l2, 7, false},
    {"dithering:3,levels=natural", natural, 3, true},
    {"dithering:127,levels=natural", natural, 127, false},
    {"dithering:6,levels=natural,norm=l2", natural_l2, 6, false},
};

/* Each call has several copies of the same few blocks, and so draws each value several times. */
enum { VALUES = 4 * HVD_BLOCK, COPIES = 8, COUNT = COPIES * VALUES, CALLS = 6 };

typedef void passage(const char *codec, int call, const float *values, float *result);

static void encode_and_decode(const char *codec, int call, const float *values, float *result)
{
    hvd_coding coding = {sizeof coding, codec, COUNT, HVD_FLOAT32, .seed = (uint64_t)call};
    size_t bytes = COUNT * sizeof(float);
    void *buffer = memory_alloc(bytes), *encoded = memory_alloc(bytes);
    memory_upload(buffer, values, bytes);
    CHECK_OK(hvd_encode(&coding, buffer, encoded));
    CHECK_OK(hvd_decode(&coding, encoded, buffer));
    memory_download(result, buffer, bytes);
    memory_free(buffer);
    memory_free(encoded);
}

static void sum_with_zeros(const char *codec, int call, const float *values, float *result)
{
    static const float zeros[COUNT];
    sum_floats(world.rank == call % world.size ? values : zeros, result, COUNT,
               (hvd_options){.codec = codec, .algorithm = FIRST_SCHEDULE + call % 3});
}

static void check_definition(const defined *d, passage *pass)
{
    check_context("%s", d->codec);
    static float values[COUNT], result[COUNT];
    for (size_t i = 0; i < COUNT; i++) /* one block is all positive */
        values[i] = (float)typical(&(trial){.seed = 3}, 0, i % VALUES) + 3.0F * (i % VALUES < 128);

    fate fates[VALUES];
    double rounding[VALUES], total[VALUES] = {0};
    for (size_t i = 0; i < VALUES; i++) {
        block_facts block = facts_of(values + i / HVD_BLOCK * HVD_BLOCK);
        fates[i] = d->fate_of(values[i], &block, d->parameter);
        rounding[i] = 1e-6 * block.peak;
    }
    for (int call = 0; call < CALLS; call++) {
        pass(d->codec, call, values, result);
        for (size_t i = 0; i < COUNT; i++) {
            fate f = fates[i % VALUES];
            CHECK_THAT(fmin(fabs(result[i] - f.low), fabs(result[i] - f.high)) <=
                           rounding[i % VALUES],
                       "%g came out as %g, not %g or %g", values[i], result[i], f.low, f.high);
            total[i % VALUES] += result[i];
        }
    }

    /* Wrong odds, or draws that repeat, leave the means further off than chance does. */
    double off = 0, by_chance = 0;
    for (size_t i = 0; i < VALUES; i++) {
        fate f = fates[i];
        if (f.high == f.low)
            continue;
        double odds = (f.mean - f.low) / (f.high - f.low);
        off += pow((total[i] / (CALLS * COPIES) - f.mean) / (f.high - f.low), 2);
        by_chance += odds * (1 - odds) / (CALLS * COPIES);
    }
    CHECK_THAT(off >= 0.7 * by_chance && off <= 1.3 * by_chance,
               "the means are off by %g, where chance gives %g", off, by_chance);
}

CASE(quantisers, one_encoding_follows_the_definition)
{
    START();
    for (size_t i = (size_t)world.rank; i < LENGTH(definitions); i += (size_t)world.size)
        check_definition(&definitions[i], encode_and_decode);
}

CASE(quantisers, a_lone_contribution_follows_the_definition)
{
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < LENGTH(definitions); i++)
        if (definitions[i].settles)
            check_definition(&definitions[i], sum_with_zeros);
}

/* The error of the mean of many sums, over what it is if they are independent and unbiased. */
static double bias_of(const char *codec, hvd_algorithm algorithm)
{
    enum { SUMMED = 16 * HVD_BLOCK, SUMS = 12 };
    float input[SUMMED] = {0}, output[SUMMED];
    double exact[SUMMED] = {0}, miss[SUMMED] = {0}, each = 0, together = 0;
    for (size_t i = 0; i < SUMMED; i++) {
        for (int rank = 0; rank < world.size; rank++) {
            float x = (float)(mix(i, (uint64_t)rank) % 2001) / 1000 - 1;
            input[i] = rank == world.rank ? x : input[i];
            exact[i] += x;
        }
    }
    for (int sum = 0; sum < SUMS; sum++) {
        sum_floats(input, output, SUMMED, (hvd_options){.codec = codec, .algorithm = algorithm});
        for (size_t i = 0; i < SUMMED; i++) {
            miss[i] += output[i] - exact[i];
            each += pow(output[i] - exact[i], 2);
        }
    }
    for (size_t i = 0; i < SUMMED; i++)
        together += miss[i] * miss[i];
    return together / each;
}

CASE(quantisers, sums_with_random_rounding_are_unbiased)
{
    static const char *const codecs[] = {"terngrad", "minmax:2,stochastic=1", "dithering:2",
                                         "dithering:4,levels=natural", "dithering:15,norm=l2"};
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < LENGTH(codecs); i++) {
        double bias = bias_of(codecs[i], FIRST_SCHEDULE + i % 3);
        CHECK_THAT(bias < 1.15, "%s: %g", codecs[i], bias);
    }
    CHECK(bias_of("terngrad:1", HVD_ALGORITHM_DIRECT) > 1.15); /* clipping is a bias */
}

/* Every node sends -T, 0 or T. A tenth has no exact multiples, which must not cost a step. */
CASE(quantisers, tbq_sums_do_not_saturate)
{
    start("HVD_SELECTIVE=0 HVD_NODE_MAP=rank");
    static const float inputs[] = {0.1F, -0.1F, 7, -1e30F, 0.0F, 0.015F};
    static const int thresholds[] = {1, -1, 1, -1, 0, 0};
    static float input[COUNT], output[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        input[i] = inputs[i % LENGTH(inputs)];
    for (int algorithm = FIRST_SCHEDULE; algorithm < ALGORITHMS; algorithm++) {
        sum_floats(input, output, COUNT,
                   (hvd_options){.codec = "tbq:0.1,feedback=0", .algorithm = algorithm});
        for (size_t i = 0; i < COUNT; i++)
            CHECK_THAT(output[i] == 0.1F * (float)(thresholds[i % LENGTH(inputs)] * world.size),
                       "%s: %g on each rank gave %g", algorithm_names[algorithm], input[i],
                       output[i]);
    }
}

/* A node that merges has room for a threshold from each term, and may fill it with its own. */
CASE(quantisers, tbq_sends_whole_thresholds_and_never_too_many)
{
    start("HVD_SELECTIVE=0");
    static float input[COUNT], output[COUNT];
    for (int algorithm = FIRST_SCHEDULE; algorithm < ALGORITHMS; algorithm++) {
        for (size_t i = 0; i < COUNT; i++)
            input[i] = world_is_last() ? (float)(i % 37) / 4 : 0;
        sum_floats(input, output, COUNT,
                   (hvd_options){.codec = "tbq:1,feedback=0", .algorithm = algorithm});
        for (size_t i = 0; i < COUNT; i++) {
            double whole = floor((double)(i % 37) / 4);
            CHECK_THAT(output[i] == floorf(output[i]) && output[i] >= fmin(whole, 1) &&
                           output[i] <= fmin(whole, world.size),
                       "%g thresholds came out as %g", whole, output[i]);
        }
    }
}

/* Returns how many values came, each of which must be the exact sum. */
static size_t sum_some(size_t count, hvd_options options, int *times_sent)
{
    static float input[COUNT], output[COUNT];
    for (size_t i = 0; i < count; i++)
        input[i] = (float)(i + 1) * (float)(world.rank + 1);
    sum_floats(input, output, count, options);
    size_t sent = 0;
    for (size_t i = 0; i < count; i++) {
        size_t whole = (i + 1) * (size_t)(world.size * (world.size + 1) / 2);
        CHECK_THAT(output[i] == 0 || output[i] == (float)whole, "element %zu is %g", i, output[i]);
        times_sent[i] += output[i] != 0;
        sent += output[i] != 0;
    }
    return sent;
}

CASE(quantisers, randomk_sends_every_position_in_turn)
{
    start("HVD_SELECTIVE=0");
    for (int algorithm = FIRST_SCHEDULE; algorithm < ALGORITHMS; algorithm++) {
        /* A name counts its calls once it holds state; momentum this small changes no value. */
        hvd_options options = {.codec = "randomk:0.125,feedback=0,momentum=1e-30",
                               .name = algorithm_names[algorithm],
                               .algorithm = algorithm};
        int times_sent[COUNT] = {0}, openings[COUNT] = {0}, repeats = 0;
        for (int epoch = 1; epoch <= 2; epoch++) {
            for (int call = 0; call < 8; call++) {
                CHECK(sum_some(COUNT, options, times_sent) == COUNT / 8);
                for (size_t i = 0; call == 0 && i < COUNT; i++)
                    openings[i] += times_sent[i] == epoch;
            }
            for (size_t i = 0; i < COUNT; i++)
                CHECK_THAT(times_sent[i] == epoch, "%zu went %d times", i, times_sent[i]);
        }
        /* By chance an eighth of one epoch's first positions open the next one too. */
        for (size_t i = 0; i < COUNT; i++)
            repeats += openings[i] == 2;
        CHECK_THAT(repeats > COUNT / 128 && repeats < COUNT / 32, "%d positions repeat", repeats);
    }
}

CASE(quantisers, randomk_sends_at_least_one_value_and_at_most_all)
{
    start("HVD_SELECTIVE=0");
    int times_sent[COUNT] = {0};
    CHECK(sum_some(HVD_BLOCK, (hvd_options){.codec = "randomk:1e-06,feedback=0"}, times_sent) == 1);
    CHECK(sum_some(HVD_BLOCK, (hvd_options){.codec = "randomk:0.1,feedback=0"}, times_sent) == 13);
    CHECK(sum_some(COUNT, (hvd_options){.codec = "randomk:1,feedback=0"}, times_sent) == COUNT);
}
