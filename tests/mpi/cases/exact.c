/* Exact allreduce, on whatever layout the launch has. */
#include "tests/mpi/trial.h"

#include <math.h>

static bool is_defined(hvd_type type, hvd_op op)
{
    return type != HVD_BOOL || op != HVD_AVERAGE;
}

/* Runs `t` for every type and op. Which pairs are in place depends on the seed. */
static void run_all_pairs(trial t)
{
    for (t.type = 0; (int)t.type < TYPES; t.type++)
        for (t.op = 0; (int)t.op < OPS; t.op++) {
            t.in_place = (t.type + t.op + t.seed) % 2;
            if (is_defined(t.type, t.op))
                trial_run(t);
        }
}

CASE(exact, every_type_op_and_schedule)
{
    start("HVD_FRAGMENT=4K");
    for (int algorithm = FIRST_SCHEDULE; algorithm < ALGORITHMS; algorithm++) {
        run_all_pairs((trial){.count = 9001, .options.algorithm = algorithm, .seed = algorithm});
        const char *ran = library_stats().algorithm;
        if (library_nodes() > 1)
            CHECK_TEXT(ran, algorithm_names[algorithm]);
    }
}

CASE(exact, small_calls_are_eager)
{
    START();
    for (uint64_t seed = 0; seed < 2; seed++)
        run_all_pairs((trial){.count = 1 + 6 * seed, .seed = seed});
    trial t = {.count = 2, .options.algorithm = HVD_ALGORITHM_AUTO};
    outcome o = trial_run(t);
    if (world.size > 1 && !memory_is_device)
        CHECK_TEXT(o.stats.algorithm, "inline");
}

static hvd_status submit_and_wait(const trial *t, void *input, void *output)
{
    hvd_options options = t->options;
    options.size = sizeof options;
    hvd_handle handle = 0;
    hvd_status status =
        hvd_allreduce_async(input, output, t->count, t->type, t->op, &options, &handle);
    return status == HVD_OK ? hvd_wait(handle) : status;
}

/* The name comes again and again, and so could be announced by a bit that brings no data. */
CASE(exact, asynchronous_scalars_are_eager)
{
    START();
    trial t = {.options.name = "scalar", .call = submit_and_wait};
    for (t.count = 1; t.count <= 3; t.count++)
        run_all_pairs(t);
    t.count = 2;
    t.options.prescale = 3;
    for (t.seed = 0; t.seed < 3; t.seed++) {
        outcome o = trial_run(t);
        if (world.size > 1 && !memory_is_device)
            CHECK_TEXT(o.stats.algorithm, "inline");
    }
}

static hvd_status call_twice(const trial *t, void *input, void *output)
{
    hvd_status first = trial_call(t, input, output);
    return first == HVD_OK ? trial_call(t, input, output) : first;
}

/* A small call is kept prepared. Each of these differs from an earlier one in a single argument. */
CASE(exact, small_calls_that_nearly_repeat)
{
    static const trial calls[] = {{.count = 5},
                                  {.count = 6},
                                  {.count = 5, .type = HVD_FLOAT64},
                                  {.count = 5, .op = HVD_MAX},
                                  {.count = 5, .op = HVD_AVERAGE},
                                  {.count = 5, .options.prescale = 2},
                                  {.count = 5, .options.postscale = 4},
                                  {.count = 5, .options.algorithm = HVD_ALGORITHM_RING},
                                  {.count = 5, .options.codec = "q4"},
                                  {.count = 5, .options.codec = "zip", .status = HVD_ERR_ARGUMENT}};
    START();
    for (size_t i = 0; i < 2 * LENGTH(calls); i++) {
        trial t = calls[i % 2 ? i / 2 : 0];
        t.seed = i;
        t.call = call_twice;
        uint64_t before = library_stats().calls;
        outcome o = trial_run(t);
        CHECK(o.stats.calls == before + (t.status == HVD_OK ? 2 : 0));
        CHECK(t.status != HVD_OK || !o.stats.bypassed == !t.options.codec);
    }
}

/* Negotiation cuts its record into messages of 62 KiB, and one of these counts fills the last. */
CASE(exact, eager_calls_of_whole_messages)
{
    START();
    for (size_t messages = 1; messages <= 2 && !memory_is_device; messages++)
        for (size_t short_by = 6; short_by <= 14; short_by += 2)
            trial_run((trial){.count = messages * (62 << 10) / sizeof(float) - short_by});
}

/* Crosses every size at which the plan changes. */
CASE(exact, sizes_from_one_byte_up)
{
    START();
    for (size_t bytes = 1; bytes <= scaled(4 << 20); bytes *= 2)
        for (size_t extra = 0; extra < 2; extra++) {
            if (bytes <= 1 << 16)
                trial_run((trial){.count = bytes + extra, .type = HVD_UINT8, .op = HVD_AVERAGE});
            trial_run((trial){.count = bytes / 8 + extra, .type = HVD_FLOAT64, .in_place = extra});
        }
}

CASE(exact, many_fragments)
{
    start("HVD_FRAGMENT=16K");
    for (int algorithm = FIRST_SCHEDULE; algorithm < ALGORITHMS; algorithm++) {
        trial t = {.count = scaled(300000) + 1, .options.algorithm = algorithm};
        trial_run(t);
        t.type = HVD_BFLOAT16, t.op = HVD_AVERAGE, t.in_place = true;
        trial_run(t);
    }
}

CASE(exact, prescale_and_postscale)
{
    static const double scales[][2] = {{0.3, 0}, {0, -7}, {-3, 0.125}};
    START();
    for (int algorithm = HVD_ALGORITHM_AUTO; algorithm < ALGORITHMS; algorithm++)
        for (int i = 0; i < FLOAT_TYPES * OPS; i++) {
            const double *scale = scales[(i + algorithm) % LENGTH(scales)];
            trial_run((trial){
                .count = algorithm == HVD_ALGORITHM_AUTO ? 5 : 3001,
                .type = i / OPS,
                .op = i % OPS,
                .options = {.algorithm = algorithm, .prescale = scale[0], .postscale = scale[1]},
                .in_place = i % 2});
        }
}

CASE(exact, a_stated_scale_of_zero_multiplies_by_zero)
{
    static const char *const codecs[] = {"none", "q4", "abs:1e-3", "qsgd-mn:4",
                                         "topk:0.1,feedback=0"};
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < LENGTH(codecs) * FLOAT_TYPES; i++) {
        const char *codec = codecs[i / FLOAT_TYPES];
        trial t = {.count = i % 3 ? 3001 : 5, .type = i % FLOAT_TYPES, .no_rounding = true};
        t.options = *HVD_OPTIONS(.codec = codec, .prescale = 0);
        trial_run(t);
        t.options = *HVD_OPTIONS(.codec = codec);
        t.options.postscale = 0;
        trial_run(t);
    }
}

CASE(exact, a_scale_that_is_left_out_is_one)
{
    START();
    trial t = {.count = 5, .data = constant, .parameter = 3, .no_rounding = true};
    CHECK(HVD_OPTIONS()->prescale == 1 && HVD_OPTIONS(.prescale = 0)->postscale == 1);
    uint64_t unscaled = trial_run(t).digest;
    t.options = *HVD_OPTIONS();
    CHECK(trial_run(t).digest == unscaled);
    t.options = (hvd_options){.size = offsetof(hvd_options, scales_stated)}; /* as in 1.0.0 */
    CHECK(trial_run(t).digest == unscaled);
}

static hvd_status call_without_buffers(const trial *t, void *input, void *output)
{
    (void)input, (void)output;
    return trial_call(t, NULL, NULL);
}

CASE(exact, fewer_elements_than_ranks_and_odd_addresses)
{
    static const size_t counts[] = {1, 4, 6, HVD_BLOCK - 1, HVD_BLOCK, HVD_BLOCK + 1, 2049};
    static const hvd_type some[] = {HVD_FLOAT32, HVD_FLOAT16, HVD_INT64};
    START();
    for (int algorithm = HVD_ALGORITHM_AUTO; algorithm < ALGORITHMS; algorithm++) {
        trial_run((trial){.options.algorithm = algorithm, .call = call_without_buffers});
        for (size_t i = 0; i < LENGTH(counts) * LENGTH(some); i++) {
            trial t = {.count = counts[i / LENGTH(some)],
                       .type = some[i % LENGTH(some)],
                       .op = HVD_AVERAGE,
                       .options.algorithm = algorithm,
                       .in_place = i % 2};
            t.offset = types[t.type].size + (memory_is_device ? 0 : i % 4);
            trial_run(t);
        }
    }
}

/* Runs `t` inline and on each schedule. */
static void run_on_every_path(trial t)
{
    for (int algorithm = HVD_ALGORITHM_AUTO; algorithm < ALGORITHMS; algorithm++) {
        t.count = algorithm == HVD_ALGORITHM_AUTO ? 30 : 2500;
        t.options.algorithm = algorithm;
        trial_run(t);
    }
}

static void check_average_of_equals(hvd_type type, long double value)
{
    run_on_every_path((trial){.type = type,
                              .op = HVD_AVERAGE,
                              .data = constant,
                              .parameter = value,
                              .no_rounding = true});
}

/* Each would overflow or vanish in its own type, or come out wrong if divided by the nodes. */
CASE(exact, average_of_equal_values_is_that_value)
{
    START();
    check_average_of_equals(HVD_FLOAT16, 30000);
    check_average_of_equals(HVD_FLOAT16, 0x1p-24);
    check_average_of_equals(HVD_FLOAT32, 1);
    check_average_of_equals(HVD_INT32, 1);
    check_average_of_equals(HVD_INT8, INT8_MIN);
    check_average_of_equals(HVD_INT64, (long double)INT64_MIN);
    check_average_of_equals(HVD_UINT64, (long double)UINT64_MAX);
}

/* Each rank in turn holds the parameter. */
static long double one_rank_special(const trial *t, int rank, size_t index)
{
    return index % (size_t)(world.size + 1) == (size_t)rank ? t->parameter
                                                            : typical(t, rank, index);
}

CASE(exact, infinity_and_nan_come_out)
{
    START();
    for (int i = 0; i < FLOAT_TYPES * OPS; i++) {
        trial t = {.type = i / OPS, .op = i % OPS, .data = one_rank_special, .parameter = NAN};
        run_on_every_path(t);
        t.parameter = i % 2 ? INFINITY : -INFINITY;
        run_on_every_path(t);
    }
}

static long double denormal(const trial *t, int rank, size_t index)
{
    return types[t->type].tiniest * ((int)(mix(index, (uint64_t)rank) % 15) - 7);
}

CASE(exact, denormals_are_kept)
{
    START();
    for (int type = 0; type < FLOAT_TYPES; type++)
        run_on_every_path((trial){.type = type, .data = denormal, .no_rounding = true});
}
