#include "tests/unit/exact_jobs.h"

#include <hvd/lanes/bits.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static double half_by_definition(uint32_t half)
{
    int exponent = (int)(half >> 10 & 31);
    int mantissa = (int)(half & 1023);
    return exponent ? ldexp(1024 + mantissa, exponent - 25) : ldexp(mantissa, -24);
}

/* 0x7c00 reads as 65536 here, which is where rounding to infinity is measured from. */
static void every_half_converts_and_ties_go_to_even(void **state)
{
    (void)state;
    for (uint32_t half = 0; half < 0x7c00; half++) {
        float value = (float)half_by_definition(half);
        float tie = (float)((value + half_by_definition(half + 1)) / 2);
        assert_int_equal(bits_of(float_of_half(half)), bits_of(value));
        assert_int_equal(bits_of(float_of_half(half | 0x8000)), bits_of(-value));
        assert_int_equal(half_of(-value), half | 0x8000);
        assert_int_equal(half_of(nextafterf(tie, 0)), half);
        assert_int_equal(half_of(tie), half + (half & 1));
        assert_int_equal(half_of(nextafterf(tie, INFINITY)), half + 1);
    }
    assert_int_equal(half_of(FLT_MAX), 0x7c00);
    assert_int_equal(half_of(float_of(NAN_BITS)), 0x7e00);
    assert_true(isinf(float_of_half(0x7c00)));
    assert_true(isnan(float_of_half(0x7c01)));
}

static void bfloat_ties_go_to_even(void **state)
{
    (void)state;
    for (uint32_t bfloat = 0; bfloat < 0x7f80; bfloat++) {
        assert_int_equal(bfloat_of(float_of(bfloat << 16 | 0x7fff)), bfloat);
        assert_int_equal(bfloat_of(float_of(bfloat << 16 | 0x8000)), bfloat + (bfloat & 1));
        assert_int_equal(bfloat_of(float_of(bfloat << 16 | 0x8001)), bfloat + 1);
    }
}

/* Random bits are full of NaNs, infinities and denormals. */
static void lane_sets_agree_on_random_bits(void **state)
{
    (void)state;
    if (lane_set_best() == LANES_SCALAR)
        skip();
    static unsigned char inputs[4][EXACT_ROOM], plain[EXACT_ROOM], fast[EXACT_ROOM];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof inputs; i++)
        inputs[i / EXACT_ROOM][i % EXACT_ROOM] = (unsigned char)draw(&seed);
    for (int trial = 0; trial < 2000; trial++) {
        exact_job job = draw_exact_job(&seed, inputs);
        size_t bytes = job.count * element_size(job.output_kind);
        memset(plain, 0x55, bytes + 1);
        job.output = plain;
        exact_kernels[LANES_SCALAR](&job, NULL);
        job.output = fast;
        EACH_HOST_LANE_SET (lanes) {
            memset(fast, 0xaa, bytes + 1);
            exact_kernels[lanes](&job, NULL);
            assert_memory_equal(plain, fast, bytes);
            assert_true(plain[bytes] == 0x55 && fast[bytes] == 0xaa);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_half_converts_and_ties_go_to_even),
        cmocka_unit_test(bfloat_ties_go_to_even),
        cmocka_unit_test(lane_sets_agree_on_random_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
