/* topk, graddrop and dgc against their definitions, written out in plain loops. Needs two nodes,
 * with the first and the last rank on different ones. */
#include "tests/mpi/trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GROUP = 49152 };

typedef struct run {
    size_t first, end;
} run;

/* One of `ways` runs of whole blocks, of which the longer come first. */
static run piece_of(run whole, size_t index, size_t ways)
{
    size_t blocks = (whole.end - whole.first) / HVD_BLOCK;
    run piece = {whole.first, whole.first};
    for (size_t i = 0; i <= index; i++)
        piece = (run){piece.end, piece.end + HVD_BLOCK * (blocks / ways + (i < blocks % ways))};
    return piece;
}

static size_t count_slices(void)
{
    int sizes[MAX_RANKS], mine = hvd_local_size(), most = 1;
    world_gather(&mine, sizes, sizeof mine);
    for (int rank = 0; rank < world.size; rank++)
        most = sizes[rank] > most ? sizes[rank] : most;
    return (size_t)most;
}

static size_t share_of(run slice, double share)
{
    return slice.end == slice.first ? 0 : (size_t)fmax(1, round(share * (slice.end - slice.first)));
}

static double *zeros(size_t count)
{
    return memset(host_alloc(count * sizeof(double)), 0, count * sizeof(double));
}

static double *result;

/* Stands in for a call, and keeps what comes out. */
static hvd_status call_and_keep(const trial *t, void *input, void *output)
{
    hvd_status status = trial_call(t, input, output);
    void *bytes = host_alloc(t->count * types[t->type].size);
    memory_download(bytes, output, t->count * types[t->type].size);
    free(result);
    result = zeros(t->count);
    for (size_t i = 0; i < t->count; i++)
        result[i] = (double)value_load(t->type, bytes, i);
    free(bytes);
    return status;
}

/* Checks from the wire that no more than about `share` of the values went. */
static void run_sparse(trial t, double share)
{
    t.call = call_and_keep;
    outcome o = trial_run(t);
    double bytes = share * (double)t.count * (t.type == HVD_FLOAT64 ? 10 : 6);
    double most = 2.0 * (library_nodes() - 1) * (1.2 * bytes + 64 * world.size + t.count / 500.0);
    CHECK_THAT(o.stats.encodings > 0 && o.wire_bytes <= most + 128 * world.size,
               "%llu bytes on the wire", (unsigned long long)o.wire_bytes);
}

/* ---- One contributor, whose selection is the result ---------------------------------------- */

static long double last_alone(const trial *t, int rank, size_t index)
{
    if (rank != world.size - 1)
        return 0;
    return t->parameter != 0 ? t->parameter : typical(t, rank, index);
}

typedef struct definition {
    const char *codec;
    double share;
    double slack;    /* by which the number sent may miss it */
    double momentum; /* dgc's */
    int warm_up;
    bool forgets;
} definition;

/* Checks that the result is the largest of v, and clears what was sent. Returns how much that is.
 */
static size_t check_selection(hvd_type type, run slice, double *u, double *v)
{
    size_t sent = 0;
    double least_sent = INFINITY, largest_left = 0;
    for (size_t i = slice.first; i < slice.end; i++) {
        if (result[i] == 0) {
            largest_left = fmax(largest_left, fabs(v[i]));
            continue;
        }
        CHECK_THAT(fabs(result[i] - v[i]) <= fabs(v[i]) * 1.01 * (double)types[type].rounding,
                   "element %zu is %.17g, not %.17g", i, result[i], v[i]);
        least_sent = fmin(least_sent, fabs(v[i]));
        u[i] = v[i] = 0;
        sent++;
    }
    double tie = type == HVD_FLOAT64 ? 0x1p-20 : 0;
    CHECK_THAT(least_sent * (1 + tie) >= largest_left, "%g went, and %g did not", least_sent,
               largest_left);
    return sent;
}

static void follow(definition d, trial t, int steps)
{
    double *u = zeros(t.count), *v = zeros(t.count);
    hvd_type state = t.type == HVD_FLOAT64 ? HVD_FLOAT64 : HVD_FLOAT32;
    size_t slices = count_slices();
    t.options.codec = d.codec;
    t.data = last_alone;
    for (int step = 0; step < steps; step++, t.seed++) {
        double share = d.share;
        if (step < d.warm_up)
            share = fmax(share, pow(4, -1 - floor(4.0 * step / d.warm_up)));
        run_sparse(t, share);
        for (size_t i = 0; i < t.count; i++) {
            double x = (double)value_kept(t.type, last_alone(&t, world.size - 1, i));
            /* Every operation rounds to the state's type. */
            double decayed =
                (double)value_kept(state, (double)value_kept(state, d.momentum) * u[i]);
            u[i] = (double)value_kept(state, decayed + x);
            v[i] = (double)value_kept(state, d.forgets ? u[i] : v[i] + u[i]);
        }
        for (size_t s = 0; s < slices; s++) {
            run slice = piece_of((run){0, t.count}, s, slices);
            double sent = (double)check_selection(t.type, slice, u, v);
            double wanted = (double)share_of(slice, share);
            CHECK_THAT(fabs(sent - wanted) <= d.slack * wanted, "step %d sent %.0f, not %.0f", step,
                       sent, wanted);
        }
    }
    free(u);
    free(v);
}

CASE(sparse, each_codec_sends_the_largest_of_its_state)
{
    static const definition definitions[] = {
        {"topk:0.01", .share = 0.01},
        {"topk:0.7", .share = 0.7},
        {"topk:0.0001,feedback=0", .share = 0.0001, .forgets = true},
        {"graddrop", .share = 0.001}, /* its sample would be the whole */
        {"graddrop:0.15", .share = 0.15, .slack = 0.18},
        {"dgc", .share = 0.001, .momentum = 0.9},
        {"dgc:0.01,warmup=4,momentum=0.5", .share = 0.01, .momentum = 0.5, .warm_up = 4}};
    const size_t blocks[] = {1, 7, 100 + scaled(900)};
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < LENGTH(definitions) * LENGTH(blocks); i++) {
        char name[24];
        snprintf(name, sizeof name, "model %zu", i);
        definition d = definitions[i / LENGTH(blocks)];
        follow(d,
               (trial){.count = blocks[i % LENGTH(blocks)] * HVD_BLOCK,
                       .type = i % FLOAT_TYPES,
                       .options = {.name = name, .algorithm = FIRST_SCHEDULE + i / 2 % 3}},
               d.warm_up ? 5 : 2 + (d.momentum != 0));
    }
}

CASE(sparse, a_constant_tensor_gives_the_share_and_every_place_has_its_turn)
{
    start("HVD_SELECTIVE=0");
    trial t = {.count = 96 * HVD_BLOCK, .options.name = "level", .parameter = -1.5};
    follow((definition){"topk:0.25", .share = 0.25}, t, 5);
    t.options.name = "sampled";
    follow((definition){"graddrop:0.25", .share = 0.25, .slack = 0.18}, t, 2);

    /* Without feedback nothing but the rule for ties can bring a place its turn. */
    t = (trial){.count = 12 * HVD_BLOCK,
                .options.codec = "topk:0.5,feedback=0",
                .data = constant,
                .parameter = 1};
    double *total = zeros(t.count);
    for (int step = 0; step < 24; step++) {
        run_sparse(t, 0.5);
        for (size_t i = 0; i < t.count; i++)
            total[i] += result[i];
    }
    for (size_t i = 0; i < t.count; i++)
        CHECK_THAT(total[i] >= world.size, "element %zu never went", i);
    free(total);
}

/* ---- Two contributors, whose selections are merged ----------------------------------------- */

/* The first rank has the even places, and the last the odd ones, which grow along the tensor. */
static long double by_turns(const trial *t, int rank, size_t index)
{
    if (rank != (index % 2 ? world.size - 1 : 0))
        return 0;
    return typical(t, rank, index) * (index % 2 ? 0.5L + (long double)index / t->count : 1);
}

static int larger_first(const void *a, const void *b)
{
    return (*(const double *)a < *(const double *)b) - (*(const double *)a > *(const double *)b);
}

static void keep_largest(double *x, run within, size_t kept)
{
    size_t count = within.end - within.first;
    double *sizes = zeros(count + 1);
    for (size_t i = 0; i < count; i++)
        sizes[i] = fabs(x[within.first + i]);
    qsort(sizes, count, sizeof *sizes, larger_first);
    for (size_t i = within.first; i < within.end; i++)
        x[i] = fabs(x[i]) > sizes[kept] ? x[i] : 0;
    free(sizes);
}

/* Each group keeps the mean of the two counts, rounded up. */
static void select_again(double *sum, run part, size_t group)
{
    for (size_t first = part.first; first < part.end; first += group) {
        run within = {first, first + group < part.end ? first + group : part.end};
        size_t offered = 0;
        for (size_t i = within.first; i < within.end; i++)
            offered += sum[i] != 0;
        keep_largest(sum, within, (offered + 1) / 2);
    }
}

static void check_merged(const trial *t, double share, bool selects)
{
    double *even = zeros(t->count), *odd = zeros(t->count);
    for (size_t i = 0; i < t->count; i++) {
        even[i] = (double)value_kept(t->type, by_turns(t, 0, i));
        odd[i] = (double)value_kept(t->type, by_turns(t, world.size - 1, i));
    }
    size_t slices = count_slices();
    size_t parts = t->options.algorithm == HVD_ALGORITHM_TREE ? 2 : (size_t)library_nodes();
    for (size_t s = 0; s < slices; s++) {
        run slice = piece_of((run){0, t->count}, s, slices);
        keep_largest(even, slice, share_of(slice, share));
        keep_largest(odd, slice, share_of(slice, share));
        for (size_t i = slice.first; i < slice.end; i++)
            even[i] += odd[i];
        for (size_t part = 0; selects && part < parts; part++)
            select_again(even, piece_of(slice, part, parts),
                         t->type == HVD_FLOAT64 ? GROUP / 2 : GROUP);
    }
    for (size_t i = 0; i < t->count; i++)
        CHECK_THAT(result[i] == even[i], "element %zu is %g, not %g", i, result[i], even[i]);
    free(even);
    free(odd);
}

CASE(sparse, a_merge_selects_again_or_keeps_the_union)
{
    static const char *const codecs[] = {"topk:0.03,feedback=0", "topk:0.03,merge=union,feedback=0",
                                         "topk:0.45,merge=union,feedback=0"};
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < 3 * LENGTH(codecs); i++) {
        double share = i / 3 == 2 ? 0.45 : 0.03;
        trial t = {.count = (50 + scaled(i < 3 ? 1000 : 200)) * HVD_BLOCK,
                   .type = i % 2 ? HVD_FLOAT64 : HVD_FLOAT32,
                   .options = {.codec = codecs[i / 3], .algorithm = FIRST_SCHEDULE + i % 3},
                   .data = by_turns};
        run_sparse(t, i < 3 ? share : 2 * share);
        check_merged(&t, share, i < 3);
    }
}
