/* The comparison behind observe and audit on values at the edges, and a report that overflows. */
#include "src/dropin/report.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

static deviation of_pairs(double a, double b, double reference_a, double reference_b)
{
    double result[] = {a, b}, reference[] = {reference_a, reference_b};
    return measure_deviation(result, reference, 2, HVD_FLOAT64);
}

static void errors_are_right_at_any_magnitude(void **state)
{
    (void)state;
    for (int power = -1000; power <= 1000; power += 1000) {
        double unit = ldexp(1, power);
        deviation d = of_pairs(3 * unit, -5 * unit, 3 * unit, -4 * unit);
        assert_true(d.nmse == 1.0 / 25 && d.largest == unit && d.peak == 4 * unit);
        assert_true(d.error_norm == unit && d.reference_norm == 5 * unit);
    }
    float result[] = {3, -5}, reference[] = {3, -4};
    assert_true(measure_deviation(result, reference, 2, HVD_FLOAT32).nmse == 1.0 / 25);
}

static void zeros_and_non_finite_values_hide_no_error(void **state)
{
    (void)state;
    assert_true(of_pairs(0, 0, 0, 0).nmse == 0);
    assert_true(isinf(of_pairs(0, 1, 0, 0).nmse));
    assert_true(of_pairs(NAN, 3, INFINITY, 2).nmse == 0.25);
    assert_true(isinf(of_pairs(NAN, 2, 1, 2).largest));
    assert_true(isinf(of_pairs(1, 2, NAN, 2).largest));
}

static void a_full_report_loses_no_call(void **state)
{
    (void)state;
    static report r;
    for (int i = 0; i < 2 * CALL_ROWS; i++) {
        comparison made = {0};
        snprintf(made.codec, sizeof made.codec, "%d", i);
        call_row like = {.how = "MPI"};
        snprintf(like.type, sizeof like.type, "%d", i);
        report_add_to_row(&r, report_row_like(&r, &like), 1, 8, 1);
        report_add_comparison(&r, &made, SUMS, 8);
        report_add_function(&r, like.type, 1, 1);
    }
    assert_int_equal(r.by_function[FUNCTION_ROWS - 1].calls, 2 * CALL_ROWS - FUNCTION_ROWS + 1);
    assert_string_equal(r.by_call[CALL_ROWS - 1].type, "others");
    assert_int_equal(r.by_call[CALL_ROWS - 1].calls, CALL_ROWS + 1);
    assert_string_equal(r.by_codec[CODEC_ROWS - 1].codec, "others");
    assert_int_equal(r.by_codec[CODEC_ROWS - 1].calls, 2 * CALL_ROWS - CODEC_ROWS + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_are_right_at_any_magnitude),
        cmocka_unit_test(zeros_and_non_finite_values_hide_no_error),
        cmocka_unit_test(a_full_report_loses_no_call),
    };
    return cmocka_run_group_tests_name("measure", tests, NULL, NULL);
}
