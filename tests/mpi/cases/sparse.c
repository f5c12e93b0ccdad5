/* topk, graddrop and dgc: their promises. sparse_model.c has their definitions. Needs two nodes. */
#include "tests/mpi/series.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *name_for(size_t number)
{
    static char name[24];
    snprintf(name, sizeof name, "sparse %zu", number);
    return name;
}

/* Every schedule sends each group 2(n - 1) times. */
static double crossings(void)
{
    return 2.0 * (library_nodes() - 1);
}

/* The ranks' check, and the header of each message. */
static double overhead(size_t count)
{
    return world.size * 128.0 + crossings() * 28 * (world.size + (double)count / 24576);
}

CASE(sparse, wire_bytes_follow_the_formula)
{
    static const struct {
        const char *codec;
        hvd_type type;
        double bytes_per_value;
    } forms[] = {{"topk:0.01", HVD_FLOAT32, 0.01 * 6},     {"topk:0.1", HVD_FLOAT64, 0.1 * 10},
                 {"dgc:0.05", HVD_BFLOAT16, 0.05 * 6},     {"graddrop:0.2", HVD_FLOAT16, 0.2 * 6},
                 {"graddrop:0.04", HVD_FLOAT32, 0.04 * 6}, {"topk:0.9", HVD_FLOAT32, 4},
                 {"topk:1,merge=union", HVD_FLOAT64, 8}};
    start("HVD_SELECTIVE=0");
    size_t count = (300 + scaled(2500)) * HVD_BLOCK;
    for (size_t i = 0; i < LENGTH(forms); i++) {
        outcome o = trial_run((trial){.count = count,
                                      .type = forms[i].type,
                                      .options = {.codec = forms[i].codec,
                                                  .name = name_for(i),
                                                  .algorithm = FIRST_SCHEDULE + i % 3}});
        CHECK_TEXT(o.stats.codec, forms[i].codec);
        double formula = crossings() * (double)count * forms[i].bytes_per_value;
        CHECK_THAT(o.wire_bytes >= 0.9 * formula && o.wire_bytes <= 1.1 * formula + overhead(count),
                   "%llu bytes on the wire, not %.0f", (unsigned long long)o.wire_bytes, formula);
    }
}

CASE(sparse, nothing_is_lost_by_any_codec_type_or_schedule)
{
    static const char *const codecs[] = {"topk:0.02", "graddrop:0.2",
                                         "dgc:0.01,momentum=0,warmup=3", "topk:0.3,merge=union",
                                         "topk:0.05,momentum=0.5"};
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < LENGTH(codecs) * 3; i++) {
        trial each = {.count = 6000 + scaled(30000) + i,
                      .type = i % FLOAT_TYPES,
                      .options = {.codec = codecs[i / 3],
                                  .name = name_for(i),
                                  .algorithm = FIRST_SCHEDULE + i % 3},
                      .in_place = i % 2};
        series_outcome o = series_run((series){each, .steps = 3, .momentum = i / 3 == 4 ? 0.5 : 0});
        CHECK(o.stats.bypassed == NULL && o.left_over > 0);
    }
}

/* Fewer than any share below, and all in one place. */
static long double few(const trial *t, int rank, size_t index)
{
    bool chosen = index == 70000 || (index >= 40000 && index < 40040);
    return chosen && (rank == 0 || index % 2) ? t->parameter * (1 + (int)(index % 3)) : 0;
}

CASE(sparse, fewer_values_than_the_share_all_come_back)
{
    static const char *const codecs[] = {"topk:0.02", "graddrop:0.3", "dgc:0.02"};
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < 9; i++) {
        hvd_type type = i % FLOAT_TYPES;
        long double unit = i < FLOAT_TYPES ? types[type].tiniest : i < 8 ? -0.25L : 0;
        outcome o = trial_run((trial){.count = 70001,
                                      .type = type,
                                      .options = {.codec = codecs[i % 3],
                                                  .name = name_for(i),
                                                  .algorithm = FIRST_SCHEDULE + i / 3},
                                      .offset = memory_is_device ? 0 : i,
                                      .data = few,
                                      .parameter = unit,
                                      .no_rounding = true});
        CHECK(o.wire_bytes < overhead(70001) + crossings() * (40 * 10 + 113 * 8));
    }
}

static long double extremes(const trial *t, int rank, size_t index)
{
    return types[t->type].largest * (index % 3 ? typical(t, rank, index) / 2 : 1);
}

static long double poisoned(const trial *t, int rank, size_t index)
{
    static const long double non_finite[] = {INFINITY, -INFINITY, NAN};
    bool struck = index % 7 == 3 && index < 1500 && mix(index, (uint64_t)rank) % 3 == 0;
    return struck ? non_finite[(index + (size_t)rank) % 3] : typical(t, rank, index);
}

/* A trial checks that just the right results are finite. */
CASE(sparse, only_inf_and_nan_come_out_non_finite_and_none_stay)
{
    static const char *const codecs[] = {"topk:0.001", "graddrop:0.3", "dgc"};
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < 12; i++) {
        trial t = {.count = i % 2 ? 16384 : 640,
                   .type = i / 3,
                   .options = {.codec = codecs[i % 3],
                               .name = name_for(i),
                               .algorithm = FIRST_SCHEDULE + i / 2 % 3},
                   .data = poisoned};
        trial_run(t);
        t.data = typical;
        CHECK(trial_run(t).stats.encodings > 0);
        t.data = extremes;
        t.options.prescale = 0.09 / world.size; /* so that it fits, with dgc's momentum too */
        CHECK(trial_run(t).stats.encodings > 0);
    }
}

/* Stands in for a call, so that it runs on the host in any build. */
static hvd_status call_on_host(const trial *t, void *input, void *output)
{
    size_t bytes = t->count * types[t->type].size;
    void *copy = host_alloc(bytes);
    memory_download(copy, input, bytes);
    hvd_status status = trial_call(t, copy, copy);
    memory_upload(output, copy, bytes);
    free(copy);
    return status;
}

CASE(sparse, every_lane_set_gives_the_bytes_of_plain_c)
{
    static const trial trials[] = {
        {.type = HVD_FLOAT32, .op = HVD_AVERAGE, .options.codec = "topk:0.01"},
        {.type = HVD_FLOAT64, .options = {.codec = "graddrop:0.2", .postscale = -0.3}},
        {.type = HVD_FLOAT16, .options.codec = "dgc:0.02,warmup=2", .data = poisoned},
        {.type = HVD_BFLOAT16, .options.codec = "topk:0.4,merge=union"},
        {.type = HVD_FLOAT64, .options.codec = "topk:0.1", .data = constant, .parameter = 1e300},
        {.type = HVD_FLOAT32, .options.codec = "dgc:0.1", .data = constant, .parameter = -3}};
    uint64_t plain[LENGTH(trials)][2];
    for (int best = 0; best < 2; best++) {
        start("HVD_SELECTIVE=0 HVD_NCCL=off %s", best ? "" : "HVD_SIMD=scalar");
        for (size_t i = 0; i < 2 * LENGTH(trials); i++) {
            trial t = trials[i / 2];
            t.count = (i < 2 ? 1100 : 100 + scaled(400)) * HVD_BLOCK; /* of several groups */
            t.options.name = name_for(i / 2);
            t.options.algorithm = FIRST_SCHEDULE + i % 3;
            t.call = best ? trial_call : call_on_host;
            outcome o = trial_run(t);
            CHECK_TEXT(o.stats.codec, t.options.codec);
            if (best)
                CHECK_THAT(o.digest == plain[i / 2][i % 2], "the bytes are not plain C's");
            plain[i / 2][i % 2] = o.digest;
        }
    }
}

CASE(sparse, a_share_and_a_name_are_asked_for)
{
    static const char *const refused[][2] = {{"topk", "topk:0.01"},
                                             {"topk:0", "from 1e-09 to 1"},
                                             {"graddrop:2", "from 1e-09 to 1"},
                                             {"dgc,merge=onion", "dgc,merge=union"},
                                             {"dgc", "this call has none"}};
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < LENGTH(refused); i++) {
        trial_run(
            (trial){.count = 4096, .options.codec = refused[i][0], .status = HVD_ERR_ARGUMENT});
        CHECK_CONTAINS(hvd_last_error(), refused[i][1]);
    }
}
