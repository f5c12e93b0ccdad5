/* The selection is exact whatever its sample says, which calls alone would hardly ever show. */
#include "compress/select.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum { COUNT = 64 * BLOCK, SAMPLES = 256, WANTED = COUNT / 4, ODD_STEP = 2741 };

/* The magnitudes 1 .. COUNT, shuffled. */
static float value_at(size_t index)
{
    return (float)(index * ODD_STEP % COUNT + 1) * (index % 3 ? 1.0F : -1.0F);
}

static sieve check_selection(lane_set lanes, uint32_t high_rank, uint32_t low_rank, uint32_t room)
{
    static float values[COUNT];
    static uint64_t keys[COUNT + 1];
    static block_marks marks[COUNT / BLOCK];
    for (size_t i = 0; i < COUNT; i++)
        values[i] = value_at(i);
    keys[room] = 0;
    sieve found;
    selection published;
    float filled = 0;
    select_job job = {.values = values,
                      .count = COUNT,
                      .wanted = WANTED,
                      .samples = SAMPLES,
                      .high_rank = high_rank,
                      .low_rank = low_rank,
                      .found = &found,
                      .keys = keys,
                      .room = room,
                      .marks = marks,
                      .filled = &filled,
                      .published = &published};
    for (; job.phase < SELECT_PHASES; job.phase++)
        kernel_run_on_host((any_kernel *const *)select_kernels, lanes, &job);

    for (size_t i = 0; i < COUNT; i++)
        assert_int_equal(marks[i / BLOCK].word[i % BLOCK / 32] >> i % 32 & 1,
                         fabsf(values[i]) > COUNT - WANTED);
    assert_true(filled == 1);
    assert_true(keys[room] == 0);
    return found;
}

static void any_bracket_gives_the_largest(void **state)
{
    (void)state;
    EACH_HOST_LANE_SET (lanes) {
        sieve right = check_selection(lanes, 30, 100, COUNT);
        assert_true(right.above < WANTED && right.above + right.between > WANTED);
        sieve too_high = check_selection(lanes, 5, 20, COUNT);
        assert_true(too_high.above + too_high.between < WANTED);
        sieve too_low = check_selection(lanes, 120, 200, COUNT);
        assert_true(too_low.above > WANTED);
        sieve too_wide = check_selection(lanes, 30, 100, SAMPLES);
        assert_true(too_wide.between > SAMPLES);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_bracket_gives_the_largest)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
