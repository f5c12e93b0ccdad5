/* examples/codec/absmax.c, as a codec from outside the library. Needs two ranks or more. */
#include "tests/mpi/series.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const hvd_codec absmax_codec;

static void register_absmax(void)
{
    static bool done;
    if (!done)
        CHECK_OK(hvd_codec_register(&absmax_codec));
    done = true;
}

static float *typical_values(size_t count)
{
    float *values = host_alloc(count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)typical(&(trial){.count = count}, 0, i);
    memset(values, 0, HVD_BLOCK * sizeof *values);
    return values;
}

/* Each value is on a level of its block, and no level is nearer. */
static void check_definition(const float *values, const float *decoded, size_t count, int bits)
{
    size_t wrong = 0;
    for (size_t first = 0; first < count; first += HVD_BLOCK) {
        double step = 0;
        for (size_t i = first; i < first + HVD_BLOCK; i++)
            step = fmax(step, fabsf(values[i]) / (pow(2, bits - 1) - 1));
        for (size_t i = first; i < first + HVD_BLOCK; i++)
            wrong += !(fabsf(decoded[i] - values[i]) <= 0.5001 * step) ||
                     (step > 0 && fabs(remainder(decoded[i], step)) > 1e-4 * step);
    }
    CHECK_THAT(wrong == 0, "%zu values are not on their nearest level of %d bits", wrong, bits);
}

/* On the host if `simd` is given, and otherwise where the suite keeps its buffers. */
static void round_trip(hvd_coding coding, const char *simd, const float *values, float *decoded)
{
    size_t bytes = coding.count * sizeof *values;
    void *encoded = simd ? host_alloc(bytes) : memory_alloc(bytes);
    void *there = simd ? decoded : memory_alloc(bytes);
    coding.simd = simd;
    if (!simd)
        memory_upload(there, values, bytes);
    CHECK_OK(hvd_encode(&coding, simd ? values : there, encoded));
    CHECK_OK(hvd_decode(&coding, encoded, there));
    if (simd) {
        free(encoded);
        return;
    }
    memory_download(decoded, there, bytes);
    memory_free(there);
    memory_free(encoded);
}

CASE(own_codec, follows_its_definition_on_every_lane_set)
{
    enum { COUNT = 37 * HVD_BLOCK };
    static float plain[COUNT], best[COUNT];
    register_absmax();
#ifdef __x86_64__
    CHECK(absmax_codec.kernels[1] != NULL);
#endif
    float *values = typical_values(COUNT);
    for (int bits = 2; bits <= 8; bits++) {
        char codec[16];
        snprintf(codec, sizeof codec, "absmax:%d", bits);
        hvd_coding coding = {.size = sizeof coding, .codec = codec, .count = COUNT};
        round_trip(coding, "scalar", values, plain);
        round_trip(coding, NULL, values, best);
        check_definition(values, plain, COUNT, bits);
        CHECK(memcmp((const char *)plain, (const char *)best, sizeof plain) == 0);
    }
    free(values);
}

CASE(own_codec, loses_nothing_on_any_schedule_or_type)
{
    register_absmax();
    start("HVD_SELECTIVE=0");
    for (int i = 0; i < 3 * FLOAT_TYPES; i++) {
        char name[16];
        snprintf(name, sizeof name, "series %d", i);
        trial each = {.count = 40000 + scaled(200000) + i,
                      .type = i / 3,
                      .options = {.codec = "absmax:3", .name = name}};
        each.options.algorithm = FIRST_SCHEDULE + i % 3;
        series_outcome o = series_run((series){each, .steps = 2});
        CHECK_TEXT(o.stats.codec, "absmax:3");
        CHECK_TEXT(o.stats.algorithm, algorithm_names[each.options.algorithm]);
        CHECK(o.left_over > 0);
        double expected = 2 * 2.0 * (library_nodes() - 1) * (double)each.count * 3.25 / 8;
        CHECK_THAT(fabs((double)o.wire_bytes / expected - 1) < 0.1, "sent %.0f bytes, not %.0f",
                   (double)o.wire_bytes, expected);
    }
}

CASE(own_codec, can_be_the_default_and_is_checked_like_any_other)
{
    register_absmax();
    start("HVD_SELECTIVE=0 HVD_CODEC=AbsMax:5");
    trial t = {.count = 5000, .options.name = "default"};
    CHECK_TEXT(series_run((series){t, .steps = 2}).stats.codec, "absmax:5");

    trial_run((trial){.count = 5000, .status = HVD_ERR_ARGUMENT});
    CHECK_CONTAINS(hvd_last_error(), "absmax:5 keeps feedback");
    t.status = HVD_ERR_ARGUMENT;
    t.options.codec = "absmx:8";
    trial_run(t);
    CHECK_CONTAINS(hvd_last_error(), "did you mean \"absmax:8\"");
    t.status = HVD_ERR_MISMATCH;
    t.options.codec = world_is_last() ? "absmax:2" : "absmax:3";
    trial_run(t);
}

CASE(own_codec, that_one_rank_lacks_fails_the_call_on_all)
{
    hvd_codec partial = absmax_codec;
    partial.name = "partial";
    if (!world_is_last())
        CHECK_OK(hvd_codec_register(&partial));
    start("HVD_SELECTIVE=0");
    trial_run((trial){
        .count = 5000, .options = {.codec = "partial", .name = "a"}, .status = HVD_ERR_ARGUMENT});
    check_usable();
}

static size_t far_too_many_bytes(const hvd_parameters *parameters, size_t blocks, int terms)
{
    (void)parameters, (void)terms;
    return blocks << 20;
}

#define CHECK_REFUSED(spoiling, words)                          \
    do {                                                        \
        hvd_codec c = absmax_codec;                             \
        c.name = "fresh";                                       \
        spoiling;                                               \
        CHECK_STATUS(hvd_codec_register(&c), HVD_ERR_ARGUMENT); \
        CHECK_CONTAINS(hvd_last_error(), words);                \
    } while (0)

CASE(own_codec, bad_registrations_are_refused)
{
    register_absmax();
    CHECK_STATUS(hvd_codec_register(NULL), HVD_ERR_ARGUMENT);
    CHECK_REFUSED(c.size = 0, "size field");
    CHECK_REFUSED(c.name = NULL, "name");
    CHECK_REFUSED(c.name = "Two words", "lower-case word");
    CHECK_REFUSED(c.name = "absmax", "taken");
    CHECK_REFUSED(c.name = "none", "taken");
    CHECK_REFUSED(c.name = "q", "taken");
    CHECK_REFUSED(c.name = "q4", "taken");
    CHECK_REFUSED(c.kernels[0] = NULL, "plain C kernel");
    CHECK_REFUSED(c.group_bytes = NULL, "group_bytes");
    CHECK_REFUSED(c.group_blocks = 481, "group_blocks");
    CHECK_REFUSED(c.extras = (const void *)&absmax_codec, "extras");
    CHECK_REFUSED(c.parameters[0].key = "momentum", "key");
    CHECK_REFUSED(c.parameters[1] = c.parameters[0], "one key");
    CHECK_REFUSED(c.parameters[0].usual = 9, "range");
    CHECK_REFUSED(c.parameters[0].kind = HVD_WORD, "no words");
    CHECK_STATUS(hvd_codec_describe("fresh", 0, NULL), HVD_ERR_ARGUMENT);

    hvd_codec bloated = absmax_codec;
    bloated.name = "bloated";
    bloated.group_bytes = far_too_many_bytes;
    CHECK_OK(hvd_codec_register(&bloated));
    CHECK_STATUS(hvd_codec_describe("bloated", 0, NULL), HVD_ERR_ARGUMENT);
    CHECK_CONTAINS(hvd_last_error(), "would not fit a message");
}
