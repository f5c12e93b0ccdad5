/* Packers give back every bit that they promise to, within their room, and alike on every lane set.
 */
#include "compress/codec.h"
#include "tests/unit/draw.h"
#include <hvd/lanes/bits.h>

#include <float.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { MOST = 70 * BLOCK, ROOM = 8 * MOST + 256 };

static uint8_t values[ROOM], narrowed[ROOM]; /* what a packer that narrows must give back */

/* Returns the packed size. */
static size_t round_trip(const char *name, hvd_type type, size_t count, double grid)
{
    static _Alignas(4) uint8_t packed[2][ROOM], back[ROOM];
    codec_choice parsed;
    char why[256];
    assert_true(codec_parse(name, &parsed, why, sizeof why));
    size_t raw = count * element_size(type);
    uint32_t size = 0;
    EACH_HOST_LANE_SET (lanes) {
        int fast = lanes != LANES_SCALAR;
        packing_kernel *kernel = parsed.codec->extras->packers[lanes];
        memset(packed[fast], 0x55 + fast, ROOM);
        memset(back, 0x55, ROOM);
        kernel(&(packing_job){false, type, count, grid, values, packed[fast]}, NULL);
        kernel(&(packing_job){true, type, count, 0, back, packed[fast]}, NULL);
        memcpy(&size, packed[fast], sizeof size);
        assert_in_range(size, 1, raw + packed_header_bytes(count));
        assert_memory_equal(back, parsed.codec->extras->narrows ? narrowed : values, raw);
        assert_true(back[raw] == 0x55 && packed[fast][size] == 0x55 + fast);
        assert_memory_equal(packed[0], packed[fast], size);
    }
    return size;
}

/* Each block has its own shares of zeros, of random bits, and of values near one magnitude. */
static void lossless_returns_any_bits(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int trial = 0; trial < 400; trial++) {
        hvd_type type = (hvd_type)(trial % 4);
        size_t size = element_size(type), count = 1 + draw(&seed) % MOST;
        uint64_t zeros = 0, wild = 0, usual = 0;
        for (size_t i = 0; i < count; i++) {
            if (i % BLOCK == 0)
                zeros = draw(&seed) % 3 * draw(&seed) % 12, wild = draw(&seed) % 10,
                usual = draw(&seed);
            uint64_t bits = draw(&seed);
            if (draw(&seed) % 8 >= wild)
                bits = usual ^ (bits & (UINT64_MAX >> (type == HVD_FLOAT64 ? 9 : 6) | 1ULL << 63));
            bits = draw(&seed) % 8 < zeros ? 0 : bits >> (64 - 8 * size);
            memcpy(values + i * size, &bits, size);
        }
        round_trip("lossless", type, count, 0);
    }
}

static void lossless_nears_the_entropy_of_gaussians_and_spares_random_bits(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (size_t i = 0; i < MOST; i++)
        ((any_float *)values)[i] = (float)draw_gaussian(&seed);
    assert_true(round_trip("lossless", HVD_FLOAT32, MOST, 0) < 0.865 * 4 * MOST);
    for (size_t i = 0; i < MOST; i++)
        ((any_u16 *)values)[i] = (uint16_t)bfloat_of((float)draw_gaussian(&seed));
    assert_true(round_trip("lossless", HVD_BFLOAT16, MOST, 0) < 0.73 * 2 * MOST);
    for (size_t i = 0; i < MOST; i++)
        ((any_u32 *)values)[i] = (uint32_t)draw(&seed);
    assert_true(round_trip("lossless", HVD_FLOAT32, MOST, 0) < 1.005 * 4 * MOST);
}

static void abs_returns_points_of_any_width_and_whatever_is_off_the_grid(void **state)
{
    (void)state;
    static const double strays[] = {0.5, NAN, INFINITY, 0x1p29, -0x1p29, 0x1p60, 0x1p-60};
    uint64_t seed = 1;
    for (int trial = 0; trial < 400; trial++) {
        size_t count = 1 + draw(&seed) % MOST;
        double grid = ldexp(1, (int)(draw(&seed) % 1800) - 900);
        double point = 0;
        for (size_t i = 0; i < count; i++) {
            double jump =
                floor(ldexp(2 * draw_uniform(&seed) - 1, (int)((i / BLOCK + trial) % 31)));
            point = trial % 2 || i % BLOCK == 0 ? jump : point + jump;
            bool strays_here = draw(&seed) % 1000 == 0;
            ((any_double *)values)[i] = (strays_here ? strays[draw(&seed) % 7] : point) * grid;
        }
        round_trip("abs:1", HVD_FLOAT64, count, trial % 50 ? grid : 0);
    }
}

static void abs_takes_differences_where_they_are_narrower(void **state)
{
    (void)state;
    for (size_t i = 0; i < MOST; i++)
        ((any_double *)values)[i] = 1e6 + (double)i;
    size_t two_bits_and_a_start = MOST / BLOCK * (2 * BLOCK / 8 + 4);
    assert_int_equal(round_trip("abs:1", HVD_FLOAT64, MOST, 1),
                     packed_header_bytes(MOST) + two_bits_and_a_start);
}

static void abs_sends_wide_points_in_no_more_bits_than_they_have(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int bits = 24; bits <= 52; bits++) {
        double largest = ldexp(1, bits) - 1, grid = ldexp(1, 20 * bits - 700);
        for (size_t i = 0; i < MOST; i++) {
            double point = floor(largest * (2 * draw_uniform(&seed) - 1));
            ((any_double *)values)[i] = grid * (i % 64 > 1 ? point : i % 2 ? largest : -largest);
        }
        assert_int_equal(round_trip("rel:1e-9", HVD_FLOAT64, MOST, grid),
                         packed_header_bytes(MOST) + MOST / 8 * (bits < 52 ? bits + 1 : 64));
    }
}

/* Otherwise its owner would keep a sign that the other ranks lose. */
static void abs_takes_no_negative_zero_for_a_point(void **state)
{
    (void)state;
    memset(values, 0, sizeof values);
    assert_int_equal(round_trip("abs:1", HVD_FLOAT64, MOST, 1), packed_header_bytes(MOST));
    ((any_double *)values)[5] = -0.0;
    round_trip("abs:1", HVD_FLOAT64, MOST, 1);
}

static void set_value(size_t index, double value, bool is_rounded)
{
    int exponent = 0;
    float digits = (float)frexp(value, &exponent);
    ((any_double *)values)[index] = value;
    ((any_double *)narrowed)[index] = is_rounded ? ldexp(digits, exponent) : value;
}

static void fp32_rounds_as_a_cast_does_at_any_exponent(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int trial = 0; trial < 200; trial++) {
        size_t count = 1 + draw(&seed) % MOST;
        uint64_t spread = 1 + draw(&seed) % (2045 >> trial % 11);
        uint64_t least = 1 + draw(&seed) % (2046 - spread);
        for (size_t i = 0; i < count; i++) {
            uint64_t fraction = draw(&seed) >> 12;
            if (i % 4 == 0) /* a tie, or a carry all the way */
                fraction = i % 8 ? fraction >> 28 << 28 : ~0ULL >> 12;
            uint64_t size = (least + draw(&seed) % spread) << 52 | fraction;
            bool is_zero = draw(&seed) % 8 < (i / BLOCK + trial) % 9;
            set_value(i, double_of(draw(&seed) << 63 | (is_zero ? 0 : size)),
                      i < count / BLOCK * BLOCK);
        }
        round_trip("fp32", HVD_FLOAT64, count, 0);
    }
}

static void fp32_takes_28_bits_of_gaussians_and_spares_what_it_cannot_round(void **state)
{
    (void)state;
    const double unfit[] = {INFINITY, NAN, double_of(DOUBLE_INFINITY_BITS + 1), -DBL_MAX, 5e-324};
    uint64_t seed = 1;
    for (size_t i = 0; i < MOST; i++)
        set_value(i, 1e200 * draw_gaussian(&seed), true);
    assert_true(round_trip("fp32", HVD_FLOAT64, MOST, 0) < 28.2 / 8 * MOST);
    for (size_t i = 0; i < BLOCK * sizeof unfit / sizeof *unfit; i++)
        set_value(i, i % BLOCK == 77 ? unfit[i / BLOCK] : draw_gaussian(&seed), false);
    round_trip("fp32", HVD_FLOAT64, MOST, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lossless_returns_any_bits),
        cmocka_unit_test(lossless_nears_the_entropy_of_gaussians_and_spares_random_bits),
        cmocka_unit_test(abs_returns_points_of_any_width_and_whatever_is_off_the_grid),
        cmocka_unit_test(abs_takes_differences_where_they_are_narrower),
        cmocka_unit_test(abs_sends_wide_points_in_no_more_bits_than_they_have),
        cmocka_unit_test(abs_takes_no_negative_zero_for_a_point),
        cmocka_unit_test(fp32_rounds_as_a_cast_does_at_any_exponent),
        cmocka_unit_test(fp32_takes_28_bits_of_gaussians_and_spares_what_it_cannot_round),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
