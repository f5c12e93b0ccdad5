/* Packers give back every bit, within their room, and alike on every lane set. */
#include "compress/codec.h"
#include "tests/unit/draw.h"
#include <hvd/lanes/bits.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { MOST = 70 * BLOCK, ROOM = 8 * MOST + 256 };

static uint8_t values[ROOM];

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
        kernel(&(packing_job){true, type, count, grid, back, packed[fast]}, NULL);
        memcpy(&size, packed[fast], sizeof size);
        assert_in_range(size, 1, raw + packed_header_bytes(count));
        assert_memory_equal(back, values, raw);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lossless_returns_any_bits),
        cmocka_unit_test(lossless_nears_the_entropy_of_gaussians_and_spares_random_bits),
        cmocka_unit_test(abs_returns_points_of_any_width_and_whatever_is_off_the_grid),
        cmocka_unit_test(abs_takes_differences_where_they_are_narrower),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
