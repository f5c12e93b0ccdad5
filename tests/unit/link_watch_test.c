/* What the calls' times must show before the tuner believes in another link. */
#include "src/tuner/link_watch.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define BELIEVED 1e8 /* bytes a second */
#define BYTES 1e7

static spell at_speed(double factor)
{
    return (spell){.seconds = BYTES / BELIEVED / factor,
                   .predicted_seconds = BYTES / BELIEVED,
                   .bytes = BYTES};
}

static int verdict_after(link_watch *w, spell each, int count)
{
    for (int i = 0; i < count; i++)
        link_watch_note(w, BELIEVED, &each);
    return link_watch_verdict(w);
}

static void test_a_lasting_change_gives_the_new_speed(void **unused)
{
    (void)unused;
    static const double factors[] = {0.001, 0.01, 0.2, 5, 100, 1000};
    for (size_t i = 0; i < sizeof factors / sizeof *factors; i++) {
        link_watch w = {0};
        assert_int_equal(verdict_after(&w, at_speed(factors[i]), 7), 0);
        double found = link_shift_factor(verdict_after(&w, at_speed(factors[i]), 1));
        assert_true(fabs(found / factors[i] - 1) < 0.1);
    }
}

static void test_one_usual_spell_ends_the_count(void **unused)
{
    (void)unused;
    link_watch w = {0};
    assert_true(verdict_after(&w, at_speed(0.01), 8) < 0);
    assert_int_equal(verdict_after(&w, at_speed(1), 1), 0);
    assert_int_equal(verdict_after(&w, at_speed(0.01), 7), 0);
    assert_int_equal(verdict_after(&w, at_speed(100), 7), 0);
}

static void test_the_latest_spells_decide(void **unused)
{
    (void)unused;
    link_watch w = {0};
    verdict_after(&w, at_speed(1.0 / 8), 1);
    assert_in_range(-verdict_after(&w, at_speed(1.0 / 1024), 7), 39, 40);
}

static void test_other_causes_are_not_laid_to_the_link(void **unused)
{
    (void)unused;
    const spell innocent[] = {
        at_speed(0.3),
        at_speed(3),
        {.seconds = 1, .work_seconds = 0.9, .predicted_seconds = 0.1, .bytes = BYTES},
        {.seconds = 1, .predicted_seconds = 0.5, .bytes = BYTES},  /* latency */
        {.seconds = 1e-6, .predicted_seconds = 1e-3, .bytes = 1e5} /* a token bucket */
    };
    for (size_t i = 0; i < sizeof innocent / sizeof *innocent; i++)
        assert_int_equal(verdict_after(&(link_watch){0}, innocent[i], 1000), 0);
    spell brief = {.seconds = 0.02, .predicted_seconds = 0.002, .bytes = 2e5};
    assert_int_equal(verdict_after(&(link_watch){0}, brief, 25), 0);
    assert_true(verdict_after(&(link_watch){0}, brief, 30) < 0);
}

static void test_a_quicker_link_is_judged_by_the_waits(void **unused)
{
    (void)unused;
    spell coded = at_speed(6);
    coded.work_seconds = 0.25 * coded.seconds;
    assert_true(link_shift_factor(verdict_after(&(link_watch){0}, coded, 8)) == 8);
}

static void test_a_link_that_outruns_the_codec_is_guessed_high(void **unused)
{
    (void)unused;
    spell coded = at_speed(8);
    coded.work_seconds = 0.5 * coded.seconds;
    assert_true(link_shift_factor(verdict_after(&(link_watch){0}, coded, 8)) == 128);
}

static void test_only_a_guess_is_lowered_after_a_small_surprise(void **unused)
{
    (void)unused;
    spell half = {.seconds = 0.004, .predicted_seconds = 0.002, .bytes = 0.002 * BELIEVED};
    spell hidden = half;
    hidden.work_seconds = 0.0014;
    hidden.bytes *= 0.75;
    link_watch raised = link_watch_after(20), borne_out = raised, lowered = link_watch_after(-20);
    assert_int_equal(verdict_after(&raised, hidden, 100), 0);
    assert_int_equal(verdict_after(&raised, half, 7), 0);
    assert_true(link_shift_factor(verdict_after(&raised, half, 1)) == 0.5);
    assert_int_equal(verdict_after(&borne_out, at_speed(0.8), 8), 0);
    assert_int_equal(verdict_after(&borne_out, half, 1000), 0);
    assert_int_equal(verdict_after(&lowered, half, 1000), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_lasting_change_gives_the_new_speed),
        cmocka_unit_test(test_one_usual_spell_ends_the_count),
        cmocka_unit_test(test_the_latest_spells_decide),
        cmocka_unit_test(test_other_causes_are_not_laid_to_the_link),
        cmocka_unit_test(test_a_quicker_link_is_judged_by_the_waits),
        cmocka_unit_test(test_a_link_that_outruns_the_codec_is_guessed_high),
        cmocka_unit_test(test_only_a_guess_is_lowered_after_a_small_surprise)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
