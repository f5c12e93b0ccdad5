/* The slot writer's copies, and its choice under costs that are made up. */
#include "src/shm/slot_writer.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

enum { BYTES = 20000, MARGIN = 128, UNTOUCHED = 0xff, COPIES = 1000, FEW = 50 };

/* A new writer tries both kinds of store within four copies. */
static void test_both_kinds_copy_exactly_at_any_alignment(void **state)
{
    (void)state;
    static uint8_t from[BYTES + MARGIN], to[BYTES + MARGIN], expected[BYTES + MARGIN];
    for (size_t i = 0; i < sizeof from; i++)
        from[i] = (uint8_t)(i % 251);
    for (size_t offset = 0; offset < MARGIN / 2; offset++) {
        slot_writer w = {0};
        for (size_t copy = 0; copy < 4; copy++) {
            size_t bytes = BYTES - 7 * offset;
            memset(to, UNTOUCHED, sizeof to);
            memset(expected, UNTOUCHED, sizeof expected);
            memcpy(expected + offset, from + copy, bytes);
            slot_write(&w, to + offset, from + copy, bytes);
            assert_memory_equal(to, expected, sizeof to);
        }
    }
}

/* Streaming costs 1. */
static int count_streamed(slot_writer *w, int copies, double plain_cost)
{
    int streamed = 0;
    for (int i = 0; i < copies; i++) {
        store_kind kind = slot_writer_choose(w);
        slot_writer_learn(w, kind, kind == PLAIN_STORES ? plain_cost : 1);
        streamed += kind == STREAMING_STORES;
    }
    return streamed;
}

static void test_it_follows_cores_that_part_and_meet(void **state)
{
    (void)state;
    slot_writer w = {0};
    assert_in_range(count_streamed(&w, COPIES, 1.5), 1, FEW);
    assert_in_range(count_streamed(&w, COPIES, 10), COPIES - FEW, COPIES - 1);
    assert_in_range(count_streamed(&w, COPIES, 1.5), 1, 2 * FEW);
}

static void test_one_slow_copy_changes_nothing(void **state)
{
    (void)state;
    slot_writer w = {0};
    count_streamed(&w, 10, 1);
    count_streamed(&w, 1, 1000);
    assert_int_equal(count_streamed(&w, 10, 1), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_both_kinds_copy_exactly_at_any_alignment),
        cmocka_unit_test(test_it_follows_cores_that_part_and_meet),
        cmocka_unit_test(test_one_slow_copy_changes_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
