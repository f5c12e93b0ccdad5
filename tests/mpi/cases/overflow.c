/* A coded sum overflows where the exact one does, and nowhere else. It needs two ranks or more. */
#include "tests/mpi/trial.h"

#include <math.h>
#include <stdlib.h>

enum { COUNT = 64 * HVD_BLOCK, SPIKE = 777 };

/* The parameter's share of the type's range, in one element or in all. */
static long double one_spike(const trial *t, int rank, size_t index)
{
    return index == SPIKE ? t->parameter * types[t->type].largest : typical(t, rank, index);
}

static long double all_large(const trial *t, int rank, size_t index)
{
    (void)rank; /* q would code a constant block without noise */
    return t->parameter * types[t->type].largest * (index % HVD_BLOCK % 3 ? 1 : -1);
}

static long double spikes_cancel(const trial *t, int rank, size_t index)
{
    return rank > 1 ? typical(t, rank, index) : one_spike(t, rank, index) * (rank ? -1 : 1);
}

static long double spikes_apart(const trial *t, int rank, size_t index)
{
    return one_spike(t, rank, index + (size_t)rank);
}

static void run_every_codec(trial t, bool in_range)
{
    static int turn;
    t.count = COUNT;
    t.options.name = "overflow";
    t.limit_times = 1e30; /* only what is finite counts here */
    for (size_t c = 0; c < SAMPLE_CODECS; c++, turn++) {
        t.options.codec = sample_codecs[c];
        t.options.algorithm = FIRST_SCHEDULE + turn % 4;
        if (t.options.codec[0] == 'q' && getenv("HVD_LINK"))
            t.options.algorithm = HVD_ALGORITHM_AUTO; /* which may swap */
        t.in_place = turn / 4 % 2;
        for (t.type = 0; is_float(t.type); t.type++) {
            if (!codec_takes(t.options.codec, t.type) ||
                (memory_is_device && (int)t.type != turn % FLOAT_TYPES))
                continue;
            const char *bypassed = trial_run(t).stats.bypassed;
            if (bypassed)
                CHECK_TEXT(bypassed, "could overflow");
            /* Momentum would take float16 out of range in later calls. */
            bool builds_up = t.type == HVD_FLOAT16 && library_describe(t.options.codec, 0).momentum;
            CHECK(!bypassed || !in_range || builds_up);
            CHECK_OK(hvd_state_drop(NULL));
        }
    }
}

CASE(overflow, comes_out_under_every_codec)
{
    start("HVD_SELECTIVE=0");
    run_every_codec((trial){.data = one_spike, .parameter = 0.9}, false);
    run_every_codec((trial){.data = all_large, .parameter = -0.9}, false);
    run_every_codec((trial){.data = one_spike, .parameter = 1e-3, .options.postscale = 900}, false);
}

CASE(overflow, does_not_come_of_large_terms_alone)
{
    start("HVD_SELECTIVE=0");
    run_every_codec((trial){.data = spikes_cancel, .parameter = 0.9}, false);
    run_every_codec((trial){.data = spikes_apart, .parameter = 0.7}, false);
}

CASE(overflow, does_not_come_of_noise_and_needs_no_bypass_in_range)
{
    start("HVD_SELECTIVE=0");
    trial t = {.data = all_large, .parameter = 0.99L / world.size};
    run_every_codec(t, true);
    t.op = HVD_AVERAGE;
    run_every_codec(t, true);
}

/* Its sum overflows, as the exact call's does. It must not come out as a finite value but that. */
CASE(overflow, leaves_an_average_right_or_not_finite)
{
    static float values[COUNT];
    void *buffer = memory_alloc(sizeof values);
    static const char *const codecs[] = {"q8", "q8,feedback=1", "topk:0.5", "q:nmse=1e-4",
                                         "qsgd-mn:8"};
    start("HVD_SELECTIVE=0");
    for (size_t c = 0; c < LENGTH(codecs); c++) {
        for (size_t i = 0; i < COUNT; i++)
            values[i] = i == SPIKE ? 3e38F : 1;
        memory_upload(buffer, values, sizeof values);
        CHECK_OK(hvd_allreduce(buffer, buffer, COUNT, HVD_FLOAT32, HVD_AVERAGE,
                               HVD_OPTIONS(.codec = codecs[c], .name = codecs[c])));
        memory_download(values, buffer, sizeof values);
        CHECK_THAT(!isfinite(values[SPIKE]) || fabsf(values[SPIKE] / 3e38F - 1) < 0.02F,
                   "%s gives %g", codecs[c], values[SPIKE]);
    }
    memory_free(buffer);
}

/* How many elements of a float16 sum are not finite. Each rank has `spike` in an element of its
 * own. */
static size_t overflows_in(const char *codec, double usual, double spike)
{
    static uint16_t values[COUNT];
    void *buffer = memory_alloc(sizeof values);
    for (size_t i = 0; i < COUNT; i++)
        value_store(HVD_FLOAT16, values, i, i == (size_t)world.rank ? spike : usual);
    memory_upload(buffer, values, sizeof values);
    CHECK_OK(hvd_allreduce(buffer, buffer, COUNT, HVD_FLOAT16, HVD_SUM,
                           HVD_OPTIONS(.codec = codec, .name = codec)));
    memory_download(values, buffer, sizeof values);
    memory_free(buffer);
    size_t count = 0;
    for (size_t i = 0; i < COUNT; i++)
        count += !isfinite(value_load(HVD_FLOAT16, values, i));
    return count;
}

CASE(overflow, does_not_come_of_the_residual_when_a_call_goes_exact_for_fear_of_one)
{
    start("HVD_SELECTIVE=0");
    for (int step = 0; step < 10; step++)
        CHECK(overflows_in("randomk:0.01", 20000.0 / world.size, 0) == 0);
    CHECK(overflows_in("randomk:0.01", 0, 40000) == 0);
    CHECK_TEXT(library_stats().bypassed, "could overflow");
    hvd_statistics stats = HVD_STATISTICS_INIT;
    CHECK_OK(hvd_stats_of(HVD_OPTIONS(.name = "randomk:0.01"), &stats));
    CHECK(stats.residual_norm > 1e4);
}

CASE(overflow, comes_out_of_momentum)
{
    start("HVD_SELECTIVE=0");
    CHECK(overflows_in("q4,momentum=0.9", 60000, 60000) == COUNT);
    CHECK(overflows_in("q4,momentum=0.9", 1, 1) == COUNT);
}

static hvd_status call_among_others(const trial *t, void *input, void *output)
{
    enum { SMALL = 4 * HVD_BLOCK };
    void *small = memory_alloc(SMALL * sizeof(float));
    memory_upload(small, (float[SMALL]){1}, SMALL * sizeof(float));
    hvd_handle large, other;
    CHECK_OK(hvd_group_start());
    CHECK_OK(hvd_allreduce_async(input, output, t->count, t->type, t->op, &t->options, &large));
    const hvd_options *options = HVD_OPTIONS(.codec = "onebit", .name = "other");
    CHECK_OK(hvd_allreduce_async(small, small, SMALL, HVD_FLOAT32, HVD_SUM, options, &other));
    CHECK_OK(hvd_group_end());
    CHECK_OK(hvd_wait(other));
    hvd_statistics stats = HVD_STATISTICS_INIT;
    CHECK_OK(hvd_stats_of(options, &stats));
    CHECK_TEXT(stats.codec, "onebit");
    hvd_status status = hvd_wait(large);
    /* The two may end in either order, and the trial compares the ranks' latest plans. */
    CHECK_OK(hvd_allreduce(small, small, SMALL, HVD_FLOAT32, HVD_MAX, NULL));
    memory_free(small);
    return status;
}

/* The second time, the names are known and the proposal has only a bit for each. */
CASE(overflow, comes_out_of_an_asynchronous_call_and_leaves_the_others_coded)
{
    start("HVD_SELECTIVE=0");
    for (int i = 0; i < 2; i++)
        trial_run((trial){.count = COUNT,
                          .type = HVD_FLOAT16,
                          .options = {.codec = "q4", .name = "large"},
                          .data = one_spike,
                          .parameter = 0.9,
                          .limit_times = 1e30,
                          .call = call_among_others});
}

static void check_reducescatter(const char *codec, hvd_type type, hvd_op op, long double share,
                                double postscale)
{
    check_context("%s, %s, op %d, %Lg of the range", codec, types[type].name, op, share);
    size_t count = (size_t)COUNT * (size_t)world.size, bytes = count * types[type].size;
    void *values = host_alloc(bytes), *input = memory_alloc(bytes), *output = memory_alloc(bytes);
    for (size_t i = 0; i < count; i++)
        value_store(type, values, i,
                    (i % 2 ? share : share / 64) * types[type].largest / postscale);
    memory_upload(input, values, bytes);
    CHECK_OK(hvd_reducescatter(input, output, count, type, op,
                               HVD_OPTIONS(.codec = codec, .postscale = postscale)));
    memory_download(values, output, COUNT * types[type].size);
    bool fits = op == HVD_AVERAGE || share * world.size < 1;
    for (size_t i = 1; i < COUNT; i += 2)
        CHECK_THAT(!isfinite(value_load(type, values, i)) != fits, "element %zu is %Lg", i,
                   value_load(type, values, i));
    memory_free(input);
    memory_free(output);
    free(values);
}

CASE(overflow, is_alike_in_a_reducescatter)
{
    static const char *const codecs[] = {"q8", "q1", "terngrad", "abs:100"};
    start("HVD_SELECTIVE=0");
    for (size_t c = 0; c < LENGTH(codecs); c++) {
        for (int type = 0; type < FLOAT_TYPES; type++) {
            check_reducescatter(codecs[c], type, HVD_SUM, 0.9, 1);
            check_reducescatter(codecs[c], type, HVD_SUM, 0.999L / world.size, 4);
        }
        check_reducescatter(codecs[c], HVD_FLOAT16, HVD_AVERAGE, 1, 1);
    }
}

static long double uneven(const trial *t, int rank, size_t index)
{
    (void)rank;
    return t->parameter / world.size * (0.5L + (long double)(mix(3, index) % 64) / 128);
}

/* Values wait their turn in the residual, and by then have grown beyond float16. */
CASE(overflow, of_values_held_back_loses_nothing)
{
    static const char *const codecs[] = {"randomk:0.125", "topk:0.125", "grandk-mn:1024,bits=12",
                                         "powersgd:1"};
    enum { STEPS = 24 };
    static double got[COUNT];
    static float rest[COUNT];
    static uint16_t values[COUNT];
    void *buffer = memory_alloc(sizeof rest);
    trial t = {.type = HVD_FLOAT16, .parameter = 30000};
    start("HVD_SELECTIVE=0");
    for (size_t c = 0; c < LENGTH(codecs); c++) {
        check_context("%s", codecs[c]);
        for (int step = 0; step < STEPS; step++) {
            for (size_t i = 0; i < COUNT; i++)
                value_store(HVD_FLOAT16, values, i, uneven(&t, world.rank, i));
            memory_upload(buffer, values, sizeof values);
            CHECK_OK(hvd_allreduce(buffer, buffer, COUNT, HVD_FLOAT16, HVD_SUM,
                                   HVD_OPTIONS(.codec = codecs[c], .name = codecs[c])));
            memory_download(values, buffer, sizeof values);
            for (size_t i = 0; i < COUNT; i++)
                got[i] = (step ? got[i] : 0) + (double)value_load(HVD_FLOAT16, values, i);
        }
        memory_upload(buffer, (float[COUNT]){0}, sizeof rest);
        CHECK_OK(hvd_allreduce(buffer, buffer, COUNT, HVD_FLOAT32, HVD_SUM,
                               HVD_OPTIONS(.codec = "none", .name = codecs[c])));
        memory_download(rest, buffer, sizeof rest);
        for (size_t i = 0; i < COUNT; i++) {
            double sent = STEPS * world.size * (double)value_kept(HVD_FLOAT16, uneven(&t, 0, i));
            CHECK_THAT(fabs((got[i] + rest[i]) / sent - 1) < 2e-3, "%g of %g came out",
                       got[i] + rest[i], sent);
        }
    }
    memory_free(buffer);
}
