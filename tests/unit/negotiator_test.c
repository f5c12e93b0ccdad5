/* Negotiation among many ranks in one process, which take turns at random. All of it runs once with
 * messages, and once with outboxes. */
#include "src/base/hash.h"
#include "src/negotiate/negotiator.h"
#include "tests/unit/draw.h"
#include "tests/unit/network.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { MAX_RANKS = 13, MAX_CALLS = 2 * MAX_LISTED + 100, VALUES = 5, BLOCKING = MAX_CALLS - 1 };

typedef struct rank {
    exchange exchange;
    negotiator negotiator;
    announcement calls[MAX_CALLS];
    int32_t values[VALUES], sums[VALUES];
    uint64_t horizon, agreed_horizon;
    int link_shift, agreed_shift;

    match matches[MAX_CALLS + 1];
    int cycle_of[MAX_CALLS]; /* in which each was matched */
    int matched, cycles;
} rank;

static rank *ranks;
static int size;
static outbox *outboxes; /* NULL while the ranks send messages */
static uint64_t seed = 1;

#define EACH_RANK(r) for (rank *r = ranks; r < ranks + size; r++)

static void start(int count)
{
    free(ranks);
    size = count;
    network_open(size);
    ranks = calloc((size_t)size, sizeof *ranks);
    for (int i = 0; outboxes && i < size * exchange_outboxes(size); i++)
        outboxes[i].number = 0;
    EACH_RANK (r) {
        network_connect(&r->exchange, (int)(r - ranks), outboxes);
        negotiator_open(&r->negotiator, &r->exchange, LANES_SCALAR);
    }
}

static uint64_t key_of(int number)
{
    return number == BLOCKING ? BLOCKING_KEY : hash_word(7, (uint64_t)number) | 1;
}

/* The caller may change it before it is added. */
static announcement *call(rank *r, int number, uint64_t signature)
{
    r->calls[number] =
        (announcement){.entry.key = key_of(number), .signature = signature, .state = CALL_WAITING};
    return &r->calls[number];
}

static void add(rank *r, int number, uint64_t signature)
{
    negotiator_add(&r->negotiator, call(r, number, signature));
}

static void add_with_role(rank *r, unsigned role)
{
    call(r, BLOCKING, 1)->role = role;
    negotiator_add(&r->negotiator, &r->calls[BLOCKING]);
}

static void read_decision(rank *r)
{
    negotiator *n = &r->negotiator;
    const proposal *decision = negotiator_decision(n);
    memcpy(r->sums, decision->arrays, decision->eager_count * sizeof(int32_t));
    r->agreed_horizon = decision->horizon;
    r->agreed_shift = (int)decision->link_shift;
    for (match *m; negotiator_next_match(n, m = &r->matches[r->matched]);) {
        r->cycle_of[r->matched++] = r->cycles;
        if (m->local && m->key != BLOCKING_KEY && !m->mismatched)
            negotiator_remember(n, m->key, m->local->signature);
        if (m->local && m->local->role == ROLE_SHUTDOWN)
            negotiator_close(n);
    }
    negotiator_end_cycle(n);
    r->cycles++;
}

static bool advance(rank *r)
{
    bool proposes = negotiator_should_propose(&r->negotiator, true);
    if (proposes)
        negotiator_propose(&r->negotiator, r->horizon, r->link_shift);
    progress made = negotiator_progress(&r->negotiator);
    if (made == DONE)
        read_decision(r);
    return proposes || made != BLOCKED;
}

static void run_a_little(void)
{
    for (uint64_t turns = draw(&seed) % (uint64_t)(3 * size); turns > 0; turns--)
        advance(&ranks[draw(&seed) % (uint64_t)size]);
}

/* Runs until all ranks rest, and checks that they have matched `count` calls in one order. */
static void expect_matches(int count)
{
    bool moved = true;
    for (int sweeps = 0; moved; sweeps++) {
        assert_true(sweeps < 1000);
        moved = false;
        EACH_RANK (r)
            moved |= advance(r);
        if (moved)
            run_a_little();
    }
    EACH_RANK (r) {
        assert_null(endpoints[r - ranks].inbox);
        assert_int_equal(r->negotiator.phase, NEGOTIATOR_IDLE);
        assert_int_equal(r->matched, count);
        for (int i = 0; i < count; i++) {
            assert_int_equal(r->matches[i].key, ranks->matches[i].key);
            assert_int_equal(r->matches[i].mismatched, ranks->matches[i].mismatched);
        }
    }
    EACH_RANK (r)
        r->matched = 0;
}

/* ---- Blocking calls ------------------------------------------------------------------------ */

static void test_a_blocking_call_takes_one_cycle_that_sums_its_eager_data(void **unused)
{
    (void)unused;
    for (int count = 1; count <= MAX_RANKS; count++) {
        start(count);
        EACH_RANK (r) {
            for (int i = 0; i < VALUES; i++)
                r->values[i] = (i + 1) << (r - ranks);
            r->horizon = (uint64_t)((r - ranks + 3) % size);
            call(r, BLOCKING, 5)->eager =
                (eager_data){{r->values, HVD_INT32, 1}, VALUES, HVD_INT32, HVD_SUM};
            negotiator_add(&r->negotiator, &r->calls[BLOCKING]);
        }
        expect_matches(1);
        EACH_RANK (r) {
            assert_int_equal(r->cycles, 1);
            assert_ptr_equal(r->matches->local, &r->calls[BLOCKING]);
            assert_false(r->matches->mismatched);
            assert_int_equal(r->agreed_horizon, size - 1);
            for (int i = 0; i < VALUES; i++)
                assert_int_equal(r->sums[i], (i + 1) * ((1 << size) - 1));
        }
    }
}

static void test_the_link_shifts_by_the_least_that_all_ranks_ask(void **unused)
{
    (void)unused;
    static const int asked_and_agreed[][4] = {{9, 12, 20, 9},
                                              {-20, -9, -12, -9},
                                              {9, 9, 0, 0},
                                              {9, -9, 9, 0},
                                              {-9, ANY_SHIFT, ANY_SHIFT, -9}};
    start(3);
    for (size_t i = 0; i < sizeof asked_and_agreed / sizeof *asked_and_agreed; i++) {
        EACH_RANK (r) {
            r->link_shift = asked_and_agreed[i][r - ranks];
            add(r, BLOCKING, 5);
        }
        expect_matches(1);
        EACH_RANK (r)
            assert_int_equal(r->agreed_shift, asked_and_agreed[i][3]);
    }
}

static void test_no_call_is_matched_before_the_last_rank_has_made_it(void **unused)
{
    (void)unused;
    for (int late = 0; late < 6; late++) {
        start(6);
        EACH_RANK (r) {
            if (r != &ranks[late]) {
                add(r, BLOCKING, 5);
                add(r, 0, 5);
            }
        }
        expect_matches(0);
        add(&ranks[late], 0, 5);
        expect_matches(1);
        assert_int_equal(ranks->matches->key, key_of(0));
        add(&ranks[late], BLOCKING, 5);
        expect_matches(1);
        assert_int_equal(ranks->matches->key, BLOCKING_KEY);
    }
}

static void test_one_other_signature_or_refusal_is_a_mismatch_on_all(void **unused)
{
    (void)unused;
    const uint64_t odd_ones[] = {9, NO_SIGNATURE};
    for (int trial = 0; trial < 2 * 7; trial++) {
        start(7);
        EACH_RANK (r) {
            add(r, BLOCKING, r == &ranks[trial / 2] ? odd_ones[trial % 2] : 5);
            add(r, 0, r == &ranks[trial / 2] ? odd_ones[trial % 2] : 5);
            add(r, 1, 5);
        }
        expect_matches(3);
        for (int i = 0; i < 3; i++)
            assert_int_equal(ranks->matches[i].mismatched, ranks->matches[i].key != key_of(1));
    }
}

/* ---- Asynchronous calls -------------------------------------------------------------------- */

/* Each rank starts at a call of its own, and the others run meanwhile. */
static void add_in_any_order(int count, uint64_t signature)
{
    for (int i = 0; i < count; i++) {
        EACH_RANK (r)
            add(r, (i + 17 * (int)(r - ranks)) % count, signature);
        if (draw(&seed) % (uint64_t)count < 20)
            run_a_little();
    }
}

static void expect_each_once(int count)
{
    expect_matches(count);
    EACH_RANK (r) {
        assert_int_equal(r->negotiator.unmatched.count, 0);
        for (int i = 0; i < count; i++) {
            assert_false(r->matches[i].mismatched);
            assert_int_equal(r->matches[i].local->entry.key, r->matches[i].key);
            assert_int_equal(r->calls[i].state, CALL_MATCHED);
        }
    }
}

static void test_calls_made_in_any_order_are_matched_in_one(void **unused)
{
    (void)unused;
    for (int count = 1; count <= MAX_RANKS; count++) {
        start(count);
        for (int step = 0; step < 3; step++) {
            add_in_any_order(100, 5);
            expect_each_once(100);
        }
    }
}

static void test_more_calls_than_a_list_holds_take_more_cycles(void **unused)
{
    (void)unused;
    start(5);
    EACH_RANK (r)
        for (int i = 0; i < BLOCKING; i++)
            add(r, i, 5);
    expect_each_once(BLOCKING);
    assert_int_equal(ranks->cycles, 3);

    start(5);
    add_in_any_order(BLOCKING, 5);
    expect_each_once(BLOCKING);
}

static void test_a_cached_call_is_proposed_by_one_bit(void **unused)
{
    (void)unused;
    start(2);
    const size_t sizes[] = {640 * sizeof(listed), 640 / 8};
    for (int step = 0; step < 2; step++) {
        EACH_RANK (r)
            for (int i = 0; i < 640; i++)
                add(r, i, 5);
        expect_each_once(640);
        assert_int_equal(ranks->negotiator.sent_bytes, sizeof(proposal) + sizes[step]);
    }
}

static void test_a_call_with_data_brings_it_even_if_it_is_cached(void **unused)
{
    (void)unused;
    start(3);
    add_in_any_order(1, 5);
    expect_each_once(1);
    EACH_RANK (r) {
        r->values[0] = 1 << (r - ranks);
        call(r, 0, 5)->eager = (eager_data){{r->values, HVD_INT32, 1}, 1, HVD_INT32, HVD_SUM};
        negotiator_add(&r->negotiator, &r->calls[0]);
    }
    expect_matches(1);
    EACH_RANK (r)
        assert_memory_equal(r->matches->reduced, &(int32_t){7}, sizeof(int32_t));
}

static void test_a_cached_call_may_change_its_signature(void **unused)
{
    (void)unused;
    start(3);
    add_in_any_order(10, 5);
    expect_each_once(10);
    add_in_any_order(10, 7);
    expect_each_once(10);
    EACH_RANK (r)
        add(r, 0, r == ranks ? 9 : 7);
    expect_matches(1);
    assert_true(ranks->matches->mismatched);
}

static void test_an_unready_call_holds_up_no_other(void **unused)
{
    (void)unused;
    start(3);
    int priority = 0;
    EACH_RANK (r) {
        call(r, 0, 5)->priority = 9;
        r->calls[0].state = r == ranks ? CALL_UNREADY : CALL_WAITING;
        negotiator_add(&r->negotiator, &r->calls[0]);
        add(r, 1, 5);
        assert_true(negotiator_has_calls(&r->negotiator, &priority));
        assert_int_equal(priority, r == ranks ? 0 : 9);
    }
    expect_matches(1);
    assert_int_equal(ranks->matches->key, key_of(1));
    negotiator_set_ready(&ranks->negotiator, &ranks->calls[0]);
    expect_matches(1);
    assert_false(negotiator_has_calls(&ranks->negotiator, &priority));
}

/* ---- Shutting down, and joining ------------------------------------------------------------ */

static void test_a_shutdown_waits_for_every_call_that_all_have_made(void **unused)
{
    (void)unused;
    start(3);
    EACH_RANK (r) {
        for (int i = 0; i < BLOCKING; i++)
            add(r, i, 5);
        add_with_role(r, ROLE_SHUTDOWN);
    }
    expect_matches(MAX_CALLS);
    for (int i = 0; i < MAX_CALLS; i++)
        if (ranks->matches[i].key == BLOCKING_KEY)
            assert_int_equal(ranks->cycle_of[i], ranks->cycles - 1);
    assert_true(ranks->negotiator.closed);
}

static void test_ranks_that_have_joined_agree_to_the_others_calls(void **unused)
{
    (void)unused;
    start(5);
    rank *last = &ranks[2];
    EACH_RANK (r)
        if (r != last)
            add_with_role(r, ROLE_JOIN);
    expect_matches(0);
    add(last, BLOCKING, 5);
    add(last, 0, 5);
    expect_matches(2);
    EACH_RANK (r) {
        assert_false(r->matches[0].mismatched || r->matches[1].mismatched);
        assert_int_equal(r->matches[0].local && r->matches[1].local, r == last);
    }
    add_with_role(last, ROLE_JOIN);
    expect_matches(1);
    EACH_RANK (r) {
        assert_ptr_equal(r->matches->local, &r->calls[BLOCKING]);
        assert_false(r->matches->mismatched || r->negotiator.joined);
        assert_int_equal(r->negotiator.last_joined, 2);
    }
}

static void test_a_rank_joins_only_once_its_own_calls_are_matched(void **unused)
{
    (void)unused;
    start(2);
    add(ranks, 0, 5);
    add_with_role(ranks, ROLE_JOIN);
    expect_matches(0);
    assert_false(ranks->negotiator.joined);
    add(ranks + 1, 0, 5);
    expect_matches(1);
    assert_non_null(ranks->matches->local);
    assert_true(ranks->negotiator.joined);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_blocking_call_takes_one_cycle_that_sums_its_eager_data),
        cmocka_unit_test(test_the_link_shifts_by_the_least_that_all_ranks_ask),
        cmocka_unit_test(test_no_call_is_matched_before_the_last_rank_has_made_it),
        cmocka_unit_test(test_one_other_signature_or_refusal_is_a_mismatch_on_all),
        cmocka_unit_test(test_calls_made_in_any_order_are_matched_in_one),
        cmocka_unit_test(test_more_calls_than_a_list_holds_take_more_cycles),
        cmocka_unit_test(test_a_cached_call_is_proposed_by_one_bit),
        cmocka_unit_test(test_a_call_with_data_brings_it_even_if_it_is_cached),
        cmocka_unit_test(test_a_cached_call_may_change_its_signature),
        cmocka_unit_test(test_an_unready_call_holds_up_no_other),
        cmocka_unit_test(test_a_shutdown_waits_for_every_call_that_all_have_made),
        cmocka_unit_test(test_ranks_that_have_joined_agree_to_the_others_calls),
        cmocka_unit_test(test_a_rank_joins_only_once_its_own_calls_are_matched)};
    int failed = cmocka_run_group_tests_name("messages", tests, NULL, NULL);
    outboxes = aligned_alloc(_Alignof(outbox),
                             sizeof(outbox) * MAX_RANKS * (size_t)exchange_outboxes(MAX_RANKS));
    return failed + cmocka_run_group_tests_name("outboxes", tests, NULL, NULL);
}
