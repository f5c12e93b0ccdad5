/* The plain lanes make their fma from doubles, where the processor has none. */
#include "tests/unit/draw.h"

#include <hvd/lanes/lanes.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* In one lane at a time, so that no other lane's doubt can hide this one's. */
static void expect_one_rounding(float a, float b, float c, unsigned lane)
{
    float all[3][LANES] = {{0}}, sums[LANES];
    all[0][lane] = a;
    all[1][lane] = b;
    all[2][lane] = c;
    f_store(sums, f_fma(f_load(all[0]), f_load(all[1]), f_load(all[2])));
    assert_int_equal(bits_of(canonical_float(sums[lane])), bits_of(canonical_float(fmaf(a, b, c))));
}

/* The product is a hair short of half a step of c, and a double drops the hair. */
static void test_a_sum_just_off_half_way_is_rounded_once(void **unused)
{
    (void)unused;
    static const float odd[] = {0x1.000002p0F, 0x1.fffffep127F, 0x1.000002p-126F, 0x1.fffffcp-127F,
                                0x1.000004p-127F};
    for (size_t i = 0; i < sizeof odd / sizeof *odd; i++) {
        float c = odd[i], half_step = 0x1p59F * (c - nextafterf(c, 0));
        float a = 0x1p-60F * (1 + 0x1p-23F), b = half_step * (1 - 0x1p-23F);
        if (isinf(half_step)) {
            a = 1 + 0x1p-23F;
            b = 0x1p103F * (1 - 0x1p-23F);
        }
        assert_true((float)((double)a * b + c) != fmaf(a, b, c));
        for (unsigned lane = 0; lane < LANES; lane++) {
            expect_one_rounding(a, b, c, lane);
            expect_one_rounding(-a, b, -c, lane);
        }
    }
}

static void test_a_sum_just_half_way_goes_to_the_even_side(void **unused)
{
    (void)unused;
    for (unsigned lane = 0; lane < LANES; lane++) {
        float c = 1 + (float)(lane >> 1) * 0x1p-23F;
        expect_one_rounding(0x1p-24F, lane % 2 ? 1 : -1, c, lane);
        expect_one_rounding(0x1p-75F, 0x1p-75F, (float)lane * 0x1p-149F, lane);
    }
}

static void test_any_bits_give_those_of_fmaf(void **unused)
{
    (void)unused;
    uint64_t seed = 1;
    for (unsigned i = 0; i < 200000; i++) {
        float a = float_of((uint32_t)draw(&seed)), b = float_of((uint32_t)draw(&seed));
        expect_one_rounding(a, b, i % 3 ? float_of((uint32_t)draw(&seed)) : -a * b, i % LANES);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_sum_just_off_half_way_is_rounded_once),
        cmocka_unit_test(test_a_sum_just_half_way_goes_to_the_even_side),
        cmocka_unit_test(test_any_bits_give_those_of_fmaf)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
