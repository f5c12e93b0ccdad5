/* The q codecs against their description in docs/codec-definitions.md. */
#include "compress/kernel.h"
#include "tests/unit/draw.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

enum { COUNT = GROUP_BLOCKS * BLOCK };

static float values[COUNT], decoded[COUNT];
static _Alignas(GROUP_ALIGN) uint8_t encoded[COUNT + 64];

static size_t round_trip(const char *codec, uint64_t seed)
{
    hvd_coding coding = {sizeof coding, codec, COUNT, HVD_FLOAT32, .seed = seed};
    size_t bytes = 0;
    assert_int_equal(hvd_encoded_bytes(&coding, &bytes), HVD_OK);
    assert_int_equal(hvd_encode(&coding, values, encoded), HVD_OK);
    assert_int_equal(hvd_decode(&coding, encoded, decoded), HVD_OK);
    return bytes;
}

/* The top 4 bits of a block's header, which stand in the last plane of its batch of 32. */
static int width_of(int block)
{
    return encoded[GROUP_PREFIX + block / 32 * 80 + 64 + block % 16] >> block % 32 / 16 * 4 & 15;
}

static double error_of(int first_block, int blocks)
{
    double error = 0, energy = 0;
    for (int i = first_block * BLOCK; i < (first_block + blocks) * BLOCK; i++) {
        error += pow((double)decoded[i] - values[i], 2);
        energy += pow(values[i], 2);
    }
    return error / energy;
}

static void fill_gaussian(int octaves)
{
    uint64_t seed = 1;
    for (int i = 0; i < COUNT; i++)
        values[i] = (float)ldexp(draw_gaussian(&seed), -(i / BLOCK % octaves));
}

static void fill_with_equal_energies(void)
{
    for (int i = 0; i < COUNT; i++)
        values[i] = i % 2 ? 1 : -1;
}

static void the_budget_is_spent_to_the_last_unit_even_on_equal_energies(void **state)
{
    (void)state;
    const struct {
        const char *codec;
        double bits;
    } cases[] = {{"q1", 1}, {"q2.5", 2.5}, {"q4", 4}, {"q8", 8}};
    fill_with_equal_energies();
    for (size_t c = 0; c < sizeof cases / sizeof *cases; c++) {
        size_t bytes = round_trip(cases[c].codec, 1);
        size_t spent = GROUP_PREFIX + GROUP_BLOCKS * 20 / 8;
        for (int block = 0; block < GROUP_BLOCKS; block++)
            spent += 16 * (size_t)width_of(block);
        assert_int_equal(bytes, GROUP_PREFIX + (size_t)(cases[c].bits * COUNT / 8));
        assert_int_equal(spent, bytes);
    }
}

static void ties_go_to_other_blocks_in_other_calls(void **state)
{
    (void)state;
    fill_with_equal_energies();
    int times_coded[GROUP_BLOCKS] = {0};
    for (uint64_t call = 0; call < 20; call++) {
        round_trip("q1", call);
        for (int block = 0; block < GROUP_BLOCKS; block++)
            times_coded[block] += width_of(block) > 0;
    }
    for (int block = 0; block < GROUP_BLOCKS; block++)
        assert_true(times_coded[block] > 0);
}

static void each_width_is_near_the_best_quantiser_of_its_size(void **state)
{
    (void)state;
    /* Lloyd-Max for a Gaussian up to 4 bits, and the best uniform step above. */
    static const double best[] = {0,      0.3634,  0.1175,  0.03454, 0.009497,
                                  0.0035, 0.00104, 3.04e-4, 8.77e-5};
    const char *const codecs[] = {NULL,       "q1.15625", "q2.15625", "q3.15625",
                                  "q4.15625", "q5.15625", "q6.15625", "q7.15625"};
    fill_gaussian(1);
    for (int width = 1; width < 8; width++) {
        round_trip(codecs[width], 1);
        double unbiased = best[width] / (1 - best[width]);
        assert_true(error_of(0, GROUP_BLOCKS) < 1.1 * unbiased);
    }
}

/* Lloyd-Max is the best of those. */
static void the_trellis_beats_every_scalar_quantiser_of_its_size(void **state)
{
    (void)state;
    static const double lloyd_max[] = {0,        0.3634, 0.1175, 0.03454,
                                       0.009497, 0.0025, 6.3e-4, 1.6e-4};
    fill_gaussian(1);
    for (int width = 1; width < 8; width++) {
        char codec[32];
        snprintf(codec, sizeof codec, "q-trellis:%d.15625", width);
        round_trip(codec, 1);
        double unbiased = lloyd_max[width] / (1 - lloyd_max[width]);
        assert_true(error_of(0, GROUP_BLOCKS) < (width < 7 ? 0.8 : 0.9) * unbiased);
    }
}

/* Dropped, short and non-finite blocks have no part in a chain, and must not break it. */
static void a_chain_passes_over_odd_blocks(void **state)
{
    (void)state;
    fill_gaussian(1);
    for (int i = 0; i < COUNT; i++) {
        int character = i / BLOCK % 6;
        values[i] = character == 1 || (character == 3 && i % 2) ? 0 : values[i];
        values[i] = character == 5 ? NAN : values[i];
    }
    round_trip("q-trellis:4", 1);
    for (int block = 0; block < GROUP_BLOCKS; block += 2)
        assert_true(error_of(block, 1) < 0.002);
}

static void widths_follow_energy_but_weak_blocks_keep_a_floor(void **state)
{
    (void)state;
    fill_gaussian(40);
    round_trip("q8", 1);
    assert_int_equal(width_of(0), 14);
    assert_true(error_of(0, 1) < 1e-6);
    assert_in_range(width_of(16) - width_of(22), 5, 7);
    assert_int_equal(width_of(39), 2);
    assert_true(error_of(39, 1) < 0.25);
    round_trip("q2", 1);
    assert_int_equal(width_of(39), 1);
    round_trip("q1", 1);
    assert_int_equal(width_of(39), 0);
}

static void check_unbiased(const char *codec)
{
    enum { CALLS = 64 };
    static double mean[COUNT];
    memset(mean, 0, sizeof mean);
    fill_gaussian(1);
    for (uint64_t call = 0; call < CALLS; call++) {
        round_trip(codec, call);
        for (int i = 0; i < COUNT; i++)
            mean[i] += decoded[i] / CALLS;
    }
    double once = error_of(0, GROUP_BLOCKS);
    for (int i = 0; i < COUNT; i++)
        decoded[i] = (float)mean[i];
    assert_true(error_of(0, GROUP_BLOCKS) < 1.1 * once / CALLS);
}

static void the_mean_of_many_calls_nears_the_input(void **state)
{
    (void)state;
    check_unbiased("q2");
    check_unbiased("q-trellis:2");
}

static void odd_blocks_keep_to_themselves(void **state)
{
    (void)state;
    enum { ZERO, DENORMAL, INFINITE, ORDINARY };
    fill_gaussian(1);
    for (int i = 0; i < BLOCK; i++) {
        values[ZERO * BLOCK + i] = 0;
        values[DENORMAL * BLOCK + i] *= 0x1p-140F;
    }
    values[INFINITE * BLOCK + 5] = -INFINITY;
    round_trip("q4", 1);
    assert_memory_equal(decoded, values, BLOCK * sizeof(float));
    assert_true(error_of(DENORMAL, 1) < 0.25);
    for (int i = 0; i < BLOCK; i++)
        assert_true(isnan(decoded[INFINITE * BLOCK + i]));
    assert_true(error_of(ORDINARY, GROUP_BLOCKS - ORDINARY) < 0.016);
}

/* Gives each block this many zeros, at random places. */
static void fill_with_zeros(int zeros)
{
    uint64_t seed = 2;
    fill_gaussian(1);
    for (int first = 0; first < COUNT; first += BLOCK)
        for (int i = 0, left = zeros; i < BLOCK; i++)
            if ((int)(draw(&seed) % (uint64_t)(BLOCK - i)) < left)
                values[first + i] = left-- % 2 ? 0.0F : -0.0F;
}

static void any_number_of_zeros_stays_zeros_within_the_budget_and_the_limit(void **state)
{
    (void)state;
    const char *const codecs[] = {"q1", "q2", "q4", "q8"};
    for (int c = 0; c < 4; c++) {
        hvd_codec_info info = {.size = sizeof info};
        assert_int_equal(hvd_codec_describe(codecs[c], COUNT, &info), HVD_OK);
        for (int zeros = 1; zeros < BLOCK; zeros++) {
            fill_with_zeros(zeros);
            assert_int_equal(round_trip(codecs[c], 1), GROUP_PREFIX + (COUNT / 8 << c));
            for (int i = 0; i < COUNT; i++)
                assert_true(values[i] != 0 || decoded[i] == 0);
            for (int block = 0; c > 0 && block < GROUP_BLOCKS; block++)
                assert_true(width_of(block) >= (c > 1 ? 2 : 1));
            if (error_of(0, GROUP_BLOCKS) > 4 * info.limit)
                fail_msg("%s, %d zeros: %g", codecs[c], zeros, error_of(0, GROUP_BLOCKS));
        }
    }
}

static void a_stray_zero_costs_little_and_many_save_bits(void **state)
{
    (void)state;
    double errors[3];
    for (int i = 0; i < 3; i++) {
        fill_with_zeros(i < 2 ? i : BLOCK / 2);
        round_trip("q4", 1);
        errors[i] = error_of(0, GROUP_BLOCKS);
    }
    assert_true(errors[1] < 1.12 * errors[0]);
    assert_true(errors[2] < 0.2 * errors[0]);
}

static void headers_that_overspend_decode_to_nan(void **state)
{
    (void)state;
    fill_gaussian(1);
    round_trip("q4", 1);
    memset(encoded + GROUP_PREFIX, 0xee, GROUP_BLOCKS * 20 / 8);
    hvd_coding coding = {sizeof coding, "q4", COUNT, HVD_FLOAT32, .seed = 1};
    assert_int_equal(hvd_decode(&coding, encoded, decoded), HVD_OK);
    assert_true(isnan(decoded[COUNT / 2]) && isnan(decoded[COUNT - 1]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_budget_is_spent_to_the_last_unit_even_on_equal_energies),
        cmocka_unit_test(ties_go_to_other_blocks_in_other_calls),
        cmocka_unit_test(each_width_is_near_the_best_quantiser_of_its_size),
        cmocka_unit_test(the_trellis_beats_every_scalar_quantiser_of_its_size),
        cmocka_unit_test(a_chain_passes_over_odd_blocks),
        cmocka_unit_test(widths_follow_energy_but_weak_blocks_keep_a_floor),
        cmocka_unit_test(the_mean_of_many_calls_nears_the_input),
        cmocka_unit_test(odd_blocks_keep_to_themselves),
        cmocka_unit_test(any_number_of_zeros_stays_zeros_within_the_budget_and_the_limit),
        cmocka_unit_test(a_stray_zero_costs_little_and_many_save_bits),
        cmocka_unit_test(headers_that_overspend_decode_to_nan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
