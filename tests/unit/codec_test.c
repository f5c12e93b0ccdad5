/* What holds for every codec, and the strings that name them. */
#include "compress/codec.h"
#include "tests/unit/fill.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

enum { MOST = (GROUP_BLOCKS + 70) * BLOCK };

static const char *const codecs[] = {"bf16",
                                     "fp16",
                                     "q1",
                                     "q1.3",
                                     "q2",
                                     "q2.5",
                                     "q3",
                                     "q4",
                                     "q5",
                                     "q6",
                                     "q7",
                                     "q8",
                                     "q-trellis:1",
                                     "q-trellis:4",
                                     "q-trellis:8",
                                     "onebit",
                                     "tbq:0.25",
                                     "terngrad",
                                     "terngrad:2",
                                     "minmax:1",
                                     "minmax:6,stochastic=1",
                                     "minmax:13",
                                     "dithering:5",
                                     "dithering:1000,norm=l2",
                                     "dithering:9,levels=natural",
                                     "randomk:0.001",
                                     "randomk:0.3"};
enum { CODECS = sizeof codecs / sizeof *codecs };

static void names_are_read_as_people_type_them(void **state)
{
    (void)state;
    const char *const cases[][2] = {{" Q4\r", "q4"},
                                    {"q04.50", "q4.5"},
                                    {"q8.0", "q8"},
                                    {"q:2", "q2"},
                                    {"q 4", "q4"},
                                    {"BF16", "bf16"},
                                    {"None", "none"},
                                    {"off", "none"},
                                    {"Exact", "none"},
                                    {"float16", "fp16"},
                                    {"half,feedback=1", "fp16,feedback=1"},
                                    {"bfloat16", "bf16"},
                                    {"float32", "fp32"},
                                    {"single", "fp32"},
                                    {"rel:1d-9", "rel:1e-09"},
                                    {"ABS: 1E-3", "abs:0.001"},
                                    {"abs:0.0000001", "abs:1e-07"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        codec_choice parsed;
        char why[256];
        assert_true(codec_parse(cases[i][0], &parsed, why, sizeof why));
        assert_string_equal(parsed.name, cases[i][1]);
        assert_int_equal(parsed.codec == NULL, strcmp(cases[i][1], "none") == 0);
    }
}

static void bad_names_are_refused_with_a_good_one(void **state)
{
    (void)state;
    /* Each with whether another string has the same numbers, and so can be suggested. */
    static const struct {
        const char *typed;
        bool mended;
    } cases[] = {{"q", true},          {"q-4", true},        {"q2,5", true},    {"bf", true},
                 {"bf160", true},      {"nonee", true},      {"abs", true},     {"q.", false},
                 {"q0.9", false},      {"q8.1", false},      {"q4x", false},    {"q2 .5", false},
                 {"q1.2.3", false},    {"abs:0", false},     {"abs:-1", false}, {"abs:inf", false},
                 {"abs:1e999", false}, {"lossless:1", false}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        codec_choice parsed;
        char why[256], suggested[CODEC_NAME];
        assert_false(codec_parse(cases[i].typed, &parsed, why, sizeof why));
        assert_non_null(strstr(why, cases[i].typed));
        const char *offer = strstr(why, "did you mean");
        assert_int_equal(offer != NULL, cases[i].mended);
        if (!offer)
            continue;
        assert_int_equal(sscanf(offer, "did you mean \"%95[^\"]", suggested), 1);
        assert_true(codec_parse(suggested, &parsed, why, sizeof why));
    }
}

static void names_with_an_underscore_are_left_to_programs(void **state)
{
    (void)state;
    for (size_t i = 0; codec_at(i); i++)
        assert_null(strchr(codec_at(i)->name, '_'));
}

typedef struct products {
    _Alignas(GROUP_ALIGN) uint8_t encoded[3 * MOST], merged[3 * MOST];
    double decoded[MOST];
} products;

static void make_products(hvd_coding coding, const char *simd, const void *a, const void *b,
                          int poison, products *out)
{
    static double work[MOST];
    coding.simd = simd;
    memset(out, poison, sizeof *out);
    assert_int_equal(hvd_encode(&coding, a, out->encoded), HVD_OK);
    assert_int_equal(hvd_merge(&coding, out->encoded, b, work, out->merged), HVD_OK);
    assert_int_equal(hvd_decode(&coding, out->merged, out->decoded), HVD_OK);
}

/* The two start from different bytes, so one left unwritten shows too. */
static void lane_sets_give_the_same_bytes(void **state)
{
    (void)state;
    if (lane_set_best() == LANES_SCALAR)
        skip();
    static double a[MOST], b[MOST];
    static products plain, fast;
    uint64_t seed = 1;
    for (int trial = 0; trial < 20 * CODECS; trial++) {
        size_t count = BLOCK * (1 + draw(&seed) % (trial % 5 ? 40 : MOST / BLOCK));
        hvd_coding coding = {sizeof coding, codecs[trial % CODECS], count,
                             (hvd_type)(draw(&seed) % 4), .seed = draw(&seed)};
        fill(a, count, coding.type, draw(&seed) % 2, &seed);
        fill(b, count, coding.type, draw(&seed) % 2, &seed);
        make_products(coding, "scalar", a, b, 0x55, &plain);
        size_t bytes = 0;
        assert_int_equal(hvd_encoded_bytes(&coding, &bytes), HVD_OK);
        EACH_HOST_LANE_SET (lanes) {
            if (lanes == LANES_SCALAR)
                continue;
            make_products(coding, lane_set_name(lanes), a, b, 0xaa, &fast);
            assert_memory_equal(plain.encoded, fast.encoded, bytes);
            assert_memory_equal(plain.merged, fast.merged, bytes);
            assert_memory_equal(plain.decoded, fast.decoded, count * element_size(coding.type));
            assert_true(fast.encoded[bytes] == 0xaa && fast.merged[bytes] == 0xaa);
        }
    }
}

static double limit_of(const char *name, size_t count)
{
    hvd_codec_info info = {.size = sizeof info};
    assert_int_equal(hvd_codec_describe(name, count, &info), HVD_OK);
    return info.limit;
}

static void the_stated_limit_holds_at_any_size_and_magnitude(void **state)
{
    (void)state;
    static double values[MOST], decoded[MOST];
    static _Alignas(GROUP_ALIGN) uint8_t encoded[3 * MOST];
    uint64_t seed = 1000;
    for (int trial = 0; trial < 200 * CODECS; trial++) {
        size_t count = BLOCK * (1 + draw(&seed) % (trial % 13 ? 12 : MOST / BLOCK));
        hvd_coding coding = {sizeof coding, codecs[trial % CODECS], count, HVD_FLOAT64,
                             .seed = draw(&seed)};
        fill(values, count, HVD_FLOAT64, true, &seed);
        assert_int_equal(hvd_encode(&coding, values, encoded), HVD_OK);
        assert_int_equal(hvd_decode(&coding, encoded, decoded), HVD_OK);
        long double error = 0, energy = 0;
        for (size_t i = 0; i < count; i++) {
            long double miss = (long double)decoded[i] - values[i];
            error += miss * miss;
            energy += (long double)values[i] * values[i];
        }
        double limit = limit_of(coding.codec, count);
        if (!(isinf(limit) ? isfinite(error) : error <= limit * energy))
            fail_msg("%s, %zu values: %Lg against %g", coding.codec, count, error / energy, limit);
    }
}

/* A few equal values rotate into a few distinct ones, which is as far from Gaussian as it gets. */
static void sparse_regular_blocks_stay_near_the_limit(void **state)
{
    (void)state;
    static float values[MOST], decoded[MOST];
    static _Alignas(GROUP_ALIGN) uint8_t encoded[3 * MOST];
    for (int trial = 0; trial < 16 * CODECS; trial++) {
        hvd_coding coding = {sizeof coding, codecs[trial % CODECS], MOST, HVD_FLOAT32, .seed = 1};
        int filled = 1 + trial / CODECS;
        for (int i = 0; i < MOST; i++)
            values[i] = (float)(i % BLOCK < filled);
        assert_int_equal(hvd_encode(&coding, values, encoded), HVD_OK);
        assert_int_equal(hvd_decode(&coding, encoded, decoded), HVD_OK);
        double error = 0;
        for (int i = 0; i < MOST; i++)
            error += pow(decoded[i] - values[i], 2) * BLOCK / filled / MOST;
        assert_true(error <= 2.5 * limit_of(coding.codec, MOST));
    }
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    static _Alignas(GROUP_ALIGN) float room[4 * BLOCK];
    const hvd_coding bad[] = {{sizeof bad[0], "none", .count = BLOCK},
                              {sizeof bad[0], NULL, .count = BLOCK},
                              {sizeof bad[0], "q4", .count = BLOCK + 1},
                              {sizeof bad[0], "q4", BLOCK, .type = HVD_INT32},
                              {sizeof bad[0], "q4", BLOCK, .simd = "mmx"},
                              {0, "q4", .count = BLOCK}};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_int_equal(hvd_encode(&bad[i], room, room + BLOCK), HVD_ERR_ARGUMENT);
    hvd_coding good = {sizeof good, "q4", .count = BLOCK};
    assert_int_equal(hvd_encode(&good, room, room + BLOCK), HVD_OK);
    assert_int_equal(hvd_encode(&good, room, room + BLOCK + 1), HVD_ERR_ARGUMENT);
    assert_int_equal(hvd_decode(&good, room + BLOCK, NULL), HVD_ERR_ARGUMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_read_as_people_type_them),
        cmocka_unit_test(bad_names_are_refused_with_a_good_one),
        cmocka_unit_test(names_with_an_underscore_are_left_to_programs),
        cmocka_unit_test(lane_sets_give_the_same_bytes),
        cmocka_unit_test(the_stated_limit_holds_at_any_size_and_magnitude),
        cmocka_unit_test(sparse_regular_blocks_stay_near_the_limit),
        cmocka_unit_test(bad_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
