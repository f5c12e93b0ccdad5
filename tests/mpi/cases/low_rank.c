/* powersgd, against a plain model of its definition. Needs two ranks or more. */
#include "tests/mpi/plan.h"
#include "tests/mpi/series.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Calls under one name ------------------------------------------------------------------ */

typedef struct tensor tensor;
typedef double pattern(const tensor *t, int rank, size_t row, size_t column);

struct tensor {
    size_t rows, columns;
    size_t missing; /* from the last row; if any are, the calls have no shape */
    size_t r;
    hvd_type type;
    hvd_op op;
    hvd_algorithm algorithm;
    bool without_feedback, on_host;
    long double unit; /* multiplies the data, and divides the results */

    char name[32];
    uint64_t step, digest;
    double *sum, *result; /* of the latest step; the missing elements are zeros */
};

static double *zeros(size_t count)
{
    return memset(host_alloc(count * sizeof(double)), 0, count * sizeof(double));
}

static double draw(uint64_t seed, size_t index)
{
    return (double)(mix(seed, index) >> 11) * 0x1p-52 - 1;
}

/* Of rank r, in the same directions on all ranks. */
static double planted(const tensor *t, int rank, size_t row, size_t column)
{
    double x = 0;
    for (size_t k = 0; k < t->r; k++)
        x += draw(2 * k, row) * draw(2 * k + 1, column) * (3 + draw(t->step, k + 999 * rank));
    return x / 4 / (double)t->r;
}

static double noisy(const tensor *t, int rank, size_t row, size_t column)
{
    return planted(t, rank, row, column) + draw(mix(mix(t->step, rank), row), column) / 8;
}

static double ones(const tensor *t, int rank, size_t row, size_t column)
{
    (void)t, (void)rank, (void)row, (void)column;
    return 1;
}

static double nothing(const tensor *t, int rank, size_t row, size_t column)
{
    return ones(t, rank, row, column) - 1;
}

static tensor opened(tensor t)
{
    static int names;
    snprintf(t.name, sizeof t.name, "matrix %d", ++names);
    t.unit = t.unit != 0 ? t.unit : 1;
    t.sum = zeros(t.rows * t.columns);
    t.result = zeros(t.rows * t.columns);
    return t;
}

static void close_tensor(tensor *t)
{
    free(t->sum);
    free(t->result);
}

/* In place, at an odd address where the memory allows it, and with a guard behind. */
static void reduce(const tensor *t, unsigned char *values, size_t count, const char *codec)
{
    enum { GUARD = 256 };
    size_t size = types[t->type].size, bytes = count * size + GUARD;
    bool on_device = memory_is_device && !t->on_host;
    unsigned char *mirror = host_alloc(1 + bytes), *device = memory_alloc(size + bytes);
    memcpy(mirror + 1, values, count * size);
    memset(mirror + 1 + count * size, 0xa5, GUARD);
    memory_upload(device + size, mirror + 1, bytes);
    void *buffer = on_device ? device + size : mirror + 1;
    CHECK_OK(hvd_allreduce(buffer, buffer, count, t->type, t->op,
                           HVD_OPTIONS(.codec = codec, .name = t->name, .algorithm = t->algorithm,
                                       .shape = t->missing ? NULL : (size_t[]){t->rows, t->columns},
                                       .dimensions = t->missing ? 0 : 2)));
    if (on_device)
        memory_download(mirror + 1, buffer, bytes);
    memcpy(values, mirror + 1, count * size);
    for (size_t i = count * size; i < bytes; i++)
        CHECK_THAT(mirror[1 + i] == 0xa5, "bytes after the output changed");
    memory_free(device);
    free(mirror);
}

/* One call. All ranks must get the same bytes, and the wire must carry just the factors. */
static void step(tensor *t, pattern *data)
{
    char codec[32];
    snprintf(codec, sizeof codec, "powersgd:%zu%s", t->r, t->without_feedback ? ",feedback=0" : "");
    check_context("step %d of %s, %zu x %zu - %zu %s in units of %Lg, %s", (int)t->step, codec,
                  t->rows, t->columns, t->missing, types[t->type].name, t->unit,
                  algorithm_names[t->algorithm]);
    size_t count = t->rows * t->columns - t->missing;
    unsigned char *values = host_alloc(count * types[t->type].size);
    for (size_t i = 0; i < count; i++) {
        value_store(t->type, values, i,
                    data(t, world.rank, i / t->columns, i % t->columns) * t->unit);
        t->sum[i] = (double)(value_load(t->type, values, i) / t->unit);
    }
    MPI_Allreduce(MPI_IN_PLACE, t->sum, (int)count, MPI_DOUBLE, MPI_SUM, world.comm);

    uint64_t before = library_stats().wire_bytes;
    reduce(t, values, count, codec);
    CHECK_TEXT(library_stats().codec, codec);
    long wire = world_sum((long)(library_stats().wire_bytes - before));
    long formula = 2L * (library_nodes() - 1) * (long)(4 * t->r * (t->rows + t->columns) + 4);
    CHECK_THAT(wire >= formula && wire <= formula + 128L * world.size, /* the ranks' check */
               "%ld bytes on the wire, for a formula of %ld", wire, formula);

    for (size_t i = 0; i < count; i++)
        t->result[i] = (double)(value_load(t->type, values, i) / t->unit *
                                (t->op == HVD_AVERAGE ? world.size : 1));
    for (size_t i = 0; i < count * types[t->type].size; i++)
        t->digest = mix(t->digest, values[i]);
    uint64_t digests[MAX_RANKS];
    world_gather(&t->digest, digests, sizeof t->digest);
    CHECK_THAT(digests[0] == t->digest, "rank 0 got other bytes");
    free(values);
    t->step++;
}

static double dot(const double *a, const double *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* The latest result's distance from `wanted`, relative to the length of that. */
static double distance(const tensor *t, const double *wanted)
{
    size_t count = t->rows * t->columns - t->missing;
    double error = 0;
    for (size_t i = 0; i < count; i++)
        error += (t->result[i] - wanted[i]) * (t->result[i] - wanted[i]);
    return sqrt(error / dot(wanted, wanted, count));
}

static void check_result(const tensor *t, const double *wanted)
{
    /* The first term allows for the noise that the codec adds to Q. */
    const type_facts *type = &types[t->type];
    double allowed = (double)(2e-4 + 4 * type->rounding + 16 * type->tiniest / t->unit);
    double off = distance(t, wanted);
    CHECK_THAT(off <= allowed, "the result is off by %g, not at most %g", off, allowed);
}

/* ---- The definition ------------------------------------------------------------------------ */

/* P = M Q, orthonormalised, and then Q = M^T P, for the first `rows` rows. */
static void iterate(const tensor *t, const double *m, size_t rows, double *p, double *q)
{
    for (size_t k = 0; k < t->r; k++) {
        double *left = p + k * rows, *right = q + k * t->columns;
        for (size_t i = 0; i < rows; i++)
            left[i] = dot(m + i * t->columns, right, t->columns);
        for (const double *earlier = p; earlier < left; earlier += rows) {
            double along = dot(left, earlier, rows);
            for (size_t i = 0; i < rows; i++)
                left[i] -= along * earlier[i];
        }
        double length = sqrt(dot(left, left, rows));
        memset(right, 0, t->columns * sizeof(double));
        for (size_t i = 0; i < rows; i++) {
            left[i] /= length;
            for (size_t j = 0; j < t->columns; j++)
                right[j] += m[i * t->columns + j] * left[i];
        }
    }
}

/* The model cannot know the first Q. But only the span of Q counts, and each result's whole rows
 * show that of the next. */
static void check_definition(tensor t)
{
    t = opened(t);
    size_t all = t.rows * t.columns;
    double *m = zeros(all), *wanted = zeros(all);
    double *p = zeros(t.r * t.rows), *q = zeros(t.r * t.columns);
    for (size_t i = 0; i < t.r * t.columns; i++)
        q[i] = draw(77, i);
    for (int n = 0; n < 3; n++) {
        step(&t, noisy);
        for (size_t i = 0; i < all; i++)
            m[i] += t.sum[i];
        iterate(&t, m, t.rows, p, q);
        for (size_t i = 0; i < all; i++) {
            wanted[i] = 0;
            for (size_t k = 0; k < t.r; k++)
                wanted[i] += p[k * t.rows + i / t.columns] * q[k * t.columns + i % t.columns];
            m[i] = t.without_feedback ? 0 : m[i] - t.result[i];
        }
        if (n > 0)
            check_result(&t, wanted);
        for (int again = 0; again < 2; again++)
            iterate(&t, t.result, t.rows - (t.missing > 0), p, q);
    }
    free(m);
    free(wanted);
    free(p);
    free(q);
    close_tensor(&t);
}

/* Narrow, wide, of several strips, of several bands, without a shape, and barely worth it. */
static const tensor shapes[] = {{64, 128, .r = 1},  {301, 7, .r = 2},     {5, 2100, .r = 2},
                                {70, 1030, .r = 1}, {61, 61, 40, .r = 4}, {12, 12, 11, .r = 1},
                                {45, 50, .r = 9}};

CASE(low_rank, follows_its_definition_on_any_shape_type_and_schedule)
{
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < LENGTH(shapes) * (memory_is_device ? 1 : FLOAT_TYPES); i++) {
        tensor t = shapes[i % LENGTH(shapes)];
        t.type = i % FLOAT_TYPES;
        t.algorithm = FIRST_SCHEDULE + i % 3;
        t.op = i % 5 == 1 ? HVD_AVERAGE : HVD_SUM;
        t.without_feedback = i % 6 == 5;
        check_definition(t);
    }
}

CASE(low_rank, follows_it_at_any_magnitude)
{
    static const tensor extremes[] = {
        {.type = HVD_FLOAT32, .unit = 0x1p122L},  {.type = HVD_FLOAT32, .unit = 0x1p-133L},
        {.type = HVD_FLOAT32, .unit = 0x1p38L},   {.type = HVD_FLOAT32, .unit = 0x1p-38L},
        {.type = HVD_FLOAT64, .unit = 0x1p1018L}, {.type = HVD_FLOAT64, .unit = 0x1p-1058L},
        {.type = HVD_BFLOAT16, .unit = 0x1p100L}, {.type = HVD_FLOAT16, .unit = 0x1p-14L}};
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < LENGTH(extremes); i++)
        check_definition(
            (tensor){33, 47, .r = 2, .type = extremes[i].type, .unit = extremes[i].unit});
}

/* ---- Hard inputs --------------------------------------------------------------------------- */

CASE(low_rank, zeros_and_constants_come_through_and_use_up_no_vector)
{
    start("HVD_SELECTIVE=0");
    for (int type = 0; type < FLOAT_TYPES; type++) {
        tensor t = opened((tensor){40, 64, .r = 3, .type = type, .without_feedback = true});
        for (int n = 0; n < 2; n++) {
            step(&t, nothing);
            CHECK(dot(t.result, t.result, t.rows * t.columns) == 0);
            step(&t, ones);
            check_result(&t, t.sum);
        }
        step(&t, planted);
        step(&t, planted);
        check_result(&t, t.sum);
        close_tensor(&t);
    }
}

/* Its best approximation of rank 1 is larger than it is. */
static double corner(const tensor *t, int rank, size_t row, size_t column)
{
    return rank == 0 && (row < t->rows / 2 || column < t->columns / 2);
}

CASE(low_rank, the_largest_values_stay_finite)
{
    start("HVD_SELECTIVE=0");
    for (int i = 0; i < 2 * FLOAT_TYPES; i++) {
        tensor t = opened((tensor){20, 36, .r = 1, .type = i / 2, .unit = types[i / 2].largest,
                                   .without_feedback = i % 2});
        for (int n = 0; n < 3; n++) {
            step(&t, corner);
            CHECK(isfinite(distance(&t, t.sum)));
        }
        /* With feedback the nodes' own residuals saturate, and only finiteness is promised. */
        CHECK(t.result[0] == 1 || !t.without_feedback);
        close_tensor(&t);
    }
}

static double spoilt(const tensor *t, int rank, size_t row, size_t column)
{
    bool chosen = rank == world.size - 1 && row * t->columns + column == 899 - t->missing;
    return chosen ? (t->missing > 1 ? NAN : -INFINITY) : noisy(t, rank, row, column);
}

CASE(low_rank, inf_and_nan_come_out_and_leave_no_trace)
{
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < FLOAT_TYPES; i++) {
        tensor t = opened((tensor){30, 30, i, .r = 1, .type = i});
        for (int n = 0; n < 3; n++)
            step(&t, noisy);
        step(&t, spoilt);
        for (size_t at = 0; at < t.rows * t.columns - t.missing; at++)
            CHECK(isnan(t.result[at]));
        step(&t, planted);
        /* Only a last row that is cut short keeps the matrix from having rank 1. */
        CHECK(distance(&t, t.sum) < (t.missing ? 0.1 : 1e-5));
        close_tensor(&t);
    }
}

/* The lower block is the weaker, and is empty at first. */
static double two_blocks(const tensor *t, int rank, size_t row, size_t column)
{
    (void)rank;
    bool lower = row >= t->rows / 2;
    if (lower != (column >= t->columns / 2))
        return 0;
    return lower ? (t->step > 0) / 2.0 : 1;
}

CASE(low_rank, no_part_of_the_matrix_is_starved)
{
    start("HVD_SELECTIVE=0");
    tensor t = opened((tensor){16, 16, .r = 1});
    double sent = 0, got = 0;
    while (t.step < 24) {
        step(&t, two_blocks);
        sent += t.sum[255];
        got += t.result[255];
    }
    CHECK_THAT(got > sent / 2, "of %g, only %g has arrived", sent, got);
    close_tensor(&t);
}

/* ---- State, lanes and refusals ------------------------------------------------------------- */

CASE(low_rank, feedback_loses_nothing)
{
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < 6; i++) {
        trial each = {.count = 1500 + i,
                      .type = i % FLOAT_TYPES,
                      .options = {.codec = i < 5 ? "powersgd:2" : "powersgd:2,momentum=0.9",
                                  .name = (char[]){(char)('a' + i), 0},
                                  .algorithm = FIRST_SCHEDULE + i % 3}};
        int steps = 2 + (int)scaled(50);
        series_outcome o = series_run((series){each, steps, .momentum = i < 5 ? 0 : 0.9});
        CHECK(o.left_over > 0.5);
        CHECK(o.wire_bytes < (uint64_t)steps * (uint64_t)library_nodes() * each.count);
    }
}

CASE(low_rank, all_lane_sets_give_the_same_bytes)
{
    uint64_t in_plain_c[LENGTH(shapes)];
    for (int plain = 1; plain >= 0; plain--) {
        start("HVD_SELECTIVE=0 %s", plain ? "HVD_SIMD=scalar" : "");
        for (size_t i = 0; i < LENGTH(shapes); i++) {
            tensor t = shapes[i];
            t.type = (i + 1) % FLOAT_TYPES;
            t.unit = i < 4 || t.type == HVD_FLOAT16 ? 1 : 0x1p-100L;
            t.on_host = plain;
            t = opened(t);
            snprintf(t.name, sizeof t.name, "lanes %zu", i); /* which seeds Q */
            step(&t, noisy);
            step(&t, noisy);
            if (plain)
                in_plain_c[i] = t.digest;
            CHECK_THAT(t.digest == in_plain_c[i], "the bytes are not those of plain C");
            close_tensor(&t);
        }
    }
}

CASE(low_rank, goes_exact_where_it_saves_nothing_and_needs_a_name)
{
    start("HVD_SELECTIVE=0");
    hvd_options options = {
        .codec = "powersgd:4", .name = "thin", .shape = (size_t[]){4, 2500}, .dimensions = 2};
    run_bypassed((trial){.count = 10000, .options = options});
    run_bypassed((trial){.count = 10000, .options = {.codec = "powersgd:50", .name = "square"}});
    run_bypassed((trial){.count = 10000,
                         .type = HVD_FLOAT16,
                         .options = {.codec = "powersgd:25", .name = "halves"}});
    trial_run((trial){
        .count = 10000, .options.codec = "powersgd:1,feedback=0", .status = HVD_ERR_ARGUMENT});
    CHECK_CONTAINS(hvd_last_error(), "this call has none");
}
