/* Proves schedules by running all their members in one process.
 *
 * Members run under the strictest transport that schedule.h allows. A step that can run stays
 * able to run whatever the others do, so if one order of running finishes, every order does. */
#include "collectives/schedule.h"
#include "collectives/served.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { WINDOW = SCHEDULE_WINDOW, EVERY_SIZE_TO = 130 };

/* ---- The prover ---------------------------------------------------------------------------- */

/* Stands for a sum of contributions. A member contributes at most once to a part, and a sum is
 * used up when it is added or sent, so one with `size` terms has each contribution exactly once. */
typedef struct sum {
    int part, terms, encodings; /* no terms: there is no sum */
    bool finished;
} sum;

typedef struct message {
    int to; /* NOBODY once it has met its receive */
    sum value;
} message;

typedef struct receive {
    int from;
    sum value; /* no terms until it has met its message */
} receive;

typedef struct member {
    int step, steps;
    int sent, received, posted;
    int scanned; /* steps searched for receives to post */
    message outbox[WINDOW];
    receive inbox[WINDOW];
    sum held, latest;
} member;

typedef enum stage { UNTOUCHED, CONTRIBUTED, KEPT } stage;

typedef struct run {
    const schedule *plan;
    int size, parts;
    int workers; /* the other members serve: they have no data, and need no result */
    member *members;
    uint8_t *stages; /* per member and part */
    int encodings;
    const char *fault;
} run;

static bool require(run *r, bool holds, const char *fault)
{
    if (!holds && !r->fault)
        r->fault = fault;
    return holds;
}

/* Gives the oldest waiting messages from one member to another to its oldest waiting receives. */
static void match(run *r, int from, int to)
{
    member *sender = &r->members[from], *receiver = &r->members[to];
    int next = receiver->received;
    for (int i = sender->sent < WINDOW ? 0 : sender->sent - WINDOW; i < sender->sent; i++) {
        message *waiting = &sender->outbox[i % WINDOW];
        for (; waiting->to == to && next < receiver->posted; next++) {
            receive *posted = &receiver->inbox[next % WINDOW];
            if (posted->from == from && posted->value.terms == 0) {
                posted->value = waiting->value;
                waiting->to = NOBODY;
            }
        }
    }
}

static bool is_peer(const run *r, int me, int other)
{
    return other == NOBODY || (other >= 0 && other < r->size && other != me);
}

static void post_receives(run *r, int me)
{
    member *m = &r->members[me];
    while (m->posted < m->received + WINDOW && m->scanned < m->steps) {
        int from = r->plan->step_at(me, r->size, m->scanned++).from;
        if (from == NOBODY || !require(r, is_peer(r, me, from), "no such peer"))
            continue;
        m->inbox[m->posted++ % WINDOW] = (receive){.from = from};
        match(r, from, me);
    }
}

static void keep(run *r, uint8_t *progress, sum result)
{
    require(r, result.terms == r->workers, "a result lacks contributions");
    require(r, *progress == CONTRIBUTED, "kept twice, or before contributing");
    *progress = KEPT;
    if (result.encodings > r->encodings)
        r->encodings = result.encodings;
}

/* Only one sum can reach `size` terms, so keep() also shows that each part has one owner. */
static sum add_up(run *r, member *m, step s, sum arrived, uint8_t *progress)
{
    sum total = {.part = s.part, .terms = m - r->members < r->workers};
    if (s.adds_input) {
        require(r, *progress == UNTOUCHED, "contributed twice");
        require(r, !m->held.terms || (s.from == NOBODY && s.to != NOBODY), "two sums at once");
        *progress = CONTRIBUTED;
    } else {
        require(r, m->held.terms && m->held.part == s.part, "no such held sum");
        total = m->held;
        m->held.terms = 0;
    }
    require(r, !arrived.finished, "added a result");
    total.terms += arrived.terms;
    if (arrived.encodings > total.encodings)
        total.encodings = arrived.encodings;
    total.encodings += s.to != NOBODY;
    total.finished = s.kind == STEP_FINISH;

    if (total.finished)
        keep(r, progress, total);
    else if (s.to == NOBODY)
        m->held = total;
    return total;
}

/* Returns what the step has to send. */
static sum perform(run *r, int me, step s, sum arrived)
{
    member *m = &r->members[me];
    uint8_t *progress = &r->stages[(size_t)me * (size_t)r->parts + (size_t)s.part];
    require(r, s.from == NOBODY || arrived.part == s.part, "a message of another part");
    require(r, s.from_terms == (int)arrived.terms, "from_terms is wrong");
    if (s.kind == STEP_REDUCE || s.kind == STEP_FINISH)
        return add_up(r, m, s, arrived, progress);

    require(r, !s.adds_input, "own data with nothing to add up");
    if (s.kind == STEP_RELAY) {
        require(r, arrived.finished, "relayed no result");
        keep(r, progress, arrived);
        return arrived;
    }
    require(r, s.from == NOBODY && s.to != NOBODY, "a repeat only sends");
    require(r, m->latest.finished && m->latest.part == s.part, "repeated no result");
    return m->latest;
}

/* Runs the member's next step, unless it has to wait. */
static bool advance(run *r, int me)
{
    member *m = &r->members[me];
    if (m->step == m->steps)
        return false;
    step s = r->plan->step_at(me, r->size, m->step);
    require(r, is_peer(r, me, s.to), "no such peer");
    require(r, s.part >= 0 && s.part < r->parts, "no such part");

    message *slot = &m->outbox[m->sent % WINDOW];
    sum arrived = s.from == NOBODY ? (sum){0} : m->inbox[m->received % WINDOW].value;
    if (r->fault || (s.from != NOBODY && !arrived.terms) || (s.to != NOBODY && slot->to != NOBODY))
        return false;

    sum outgoing = perform(r, me, s, arrived);
    if (s.to != NOBODY) {
        *slot = (message){s.to, outgoing};
        m->latest = outgoing;
        m->sent++;
        match(r, me, s.to);
    }
    m->received += s.from != NOBODY;
    m->step++;
    post_receives(r, me);
    return true;
}

static bool is_empty(const run *r, int part)
{
    return part < r->workers && r->size >= 2 * r->workers;
}

static void check_the_end(run *r)
{
    for (int me = 0; me < r->size; me++)
        require(r, r->members[me].step == r->members[me].steps, "deadlock");
    for (int me = 0; me < r->size; me++) {
        for (int i = 0; i < WINDOW; i++)
            require(r, r->members[me].outbox[i].to == NOBODY, "a message is never received");
    }
    for (size_t i = 0; i < (size_t)r->workers * (size_t)r->parts; i++)
        require(r, r->stages[i] == KEPT || is_empty(r, (int)(i % (size_t)r->parts)),
                "a part is never kept");
    require(r, r->encodings == r->plan->encodings(r->size), "encodings() is wrong");
}

/* The schedule's first fault, or "none". */
static const char *fault_among(const schedule *plan, int size, int workers)
{
    run r = {.plan = plan, .size = size, .parts = plan->parts(size), .workers = workers};
    r.members = test_calloc((size_t)size, sizeof *r.members);
    r.stages = test_calloc((size_t)size, (size_t)r.parts);
    for (int me = 0; me < size; me++) {
        r.members[me].steps = plan->steps(me, size);
        for (int i = 0; i < WINDOW; i++)
            r.members[me].outbox[i].to = NOBODY;
    }
    for (int me = 0; me < size; me++)
        post_receives(&r, me);

    for (bool moved = true; moved;) {
        moved = false;
        for (int me = 0; me < size; me++)
            while (advance(&r, me))
                moved = true;
    }
    check_the_end(&r);
    test_free(r.members);
    test_free(r.stages);
    return r.fault ? r.fault : "none";
}

static const char *fault_of(const schedule *plan, int size)
{
    return fault_among(plan, size, size);
}

/* ---- The real schedules -------------------------------------------------------------------- */

static void prove(const schedule *plan, int size)
{
    const char *fault = fault_of(plan, size);
    if (strcmp(fault, "none") != 0)
        fail_msg("%s with %d members: %s", plan->name, size, fault);
}

static void prove_sizes(const schedule *plan)
{
    static const int large[] = {255, 256, 257, 1000, 4096};
    for (int size = 1; size <= EVERY_SIZE_TO; size++)
        prove(plan, size);
    for (size_t i = 0; i < sizeof large / sizeof *large; i++)
        prove(plan, large[i]);
}

static void ring_is_right(void **state)
{
    (void)state;
    prove_sizes(&schedule_ring);
}

static void direct_is_right(void **state)
{
    (void)state;
    prove_sizes(&schedule_direct);
}

static void tree_is_right(void **state)
{
    (void)state;
    prove_sizes(&schedule_tree);
    for (int size = 4090; size < 4096; size++)
        prove(&schedule_tree, size);
}

static void two_level_is_right(void **state)
{
    (void)state;
    prove_sizes(&schedule_two_level);
    prove(&schedule_two_level, 4093); /* a prime */
}

static service serving;

static int steps_when_served(int me, int size)
{
    (void)size;
    return served_steps(serving, me);
}

static step step_when_served(int me, int size, int index)
{
    (void)size;
    return served_step(serving, me, index);
}

static void served_is_right(void **state)
{
    (void)state;
    schedule served = schedule_direct;
    served.steps = steps_when_served;
    served.step_at = step_when_served;
    for (int n = 2; n <= 40; n++) {
        for (int k = 1; k <= 40; k++) {
            serving = (service){n, k};
            const char *fault = fault_among(&served, n + k, n);
            if (strcmp(fault, "none") != 0)
                fail_msg("%d workers and %d servers: %s", n, k, fault);
            double share = k < n ? 2.0 * k * (n - 1) / (n * n + k * n - 2 * k) : 1;
            assert_float_equal(served_share(serving), share, 1e-6);
            assert_float_equal(served_before(serving, 1000000, n), (1e6 * (1 - share)), 1.1);
            assert_int_equal(served_before(serving, SIZE_MAX, n + k), SIZE_MAX);
        }
    }
}

static void two_level_has_few_peers_and_little_extra_traffic(void **state)
{
    (void)state;
    const schedule *plan = &schedule_two_level;
    for (int size = 2; size <= EVERY_SIZE_TO; size++) {
        assert_in_range(plan->encodings(size), 2, 3);
        for (int me = 0; me < size; me++) {
            bool met[EVERY_SIZE_TO] = {0};
            int peers = 0, sent = 0, received = 0;
            for (int index = 0; index < plan->steps(me, size); index++) {
                step s = plan->step_at(me, size, index);
                sent += s.to != NOBODY;
                received += s.from != NOBODY;
                if (s.to != NOBODY)
                    met[s.to] = true;
                if (s.from != NOBODY)
                    met[s.from] = true;
            }
            for (int other = 0; other < size; other++)
                peers += met[other];
            assert_true(peers * peers <= 4 * size);
            assert_true(sent <= 2.25 * plan->parts(size));
            assert_int_equal(received, sent);
        }
    }
}

static void direct_spreads_every_turn_over_all_members(void **state)
{
    (void)state;
    assert_int_equal(schedule_direct.steps(0, 2), 3);
    for (int size = 2; size <= 20; size++) {
        for (int index = 0; index < schedule_direct.steps(0, size); index++) {
            uint32_t targets = 0;
            for (int me = 0; me < size; me++) {
                int to = schedule_direct.step_at(me, size, index).to;
                targets |= to == NOBODY ? 0 : 1U << to;
            }
            assert_true(targets == 0 || targets == (1U << size) - 1);
        }
    }
}

static void tree_is_light_on_every_member(void **state)
{
    (void)state;
    for (int size = 2; size <= EVERY_SIZE_TO; size++) {
        assert_true(1 << (schedule_tree.encodings(size) - 1) <= size);
        for (int me = 0; me < size; me++) {
            int halves_sent = 0, waits_in[2] = {0}, forwards_in[2] = {0};
            for (int index = 0; index < schedule_tree.steps(me, size); index++) {
                step s = schedule_tree.step_at(me, size, index);
                waits_in[s.part] += s.from != NOBODY;
                if (s.to == NOBODY)
                    continue;
                assert_int_equal(waits_in[1 - s.part], 0);
                forwards_in[s.part] += s.from != NOBODY;
                halves_sent++;
            }
            assert_in_range(halves_sent, 2, 4);
            assert_false(forwards_in[0] && forwards_in[1]);
        }
    }
}

/* ---- Broken schedules, which the prover must catch ----------------------------------------- */

enum { BROKEN_SIZE = 2 * WINDOW };

typedef enum field { KIND, PART, FROM, TO, OWN, FROM_TERMS } field;

/* One field of one step, changed. */
static struct mutation {
    const schedule *of;
    int member, index;
    field changed;
    int value;
} mutation;

static int field_of(step s, field which)
{
    const int fields[] = {s.kind, s.part, s.from, s.to, s.adds_input, s.from_terms};
    return fields[which];
}

static step mutated_step(int me, int size, int index)
{
    step s = mutation.of->step_at(me, size, index);
    if (me != mutation.member || index != mutation.index)
        return s;
    switch (mutation.changed) {
    case KIND: s.kind = (step_kind)mutation.value; break;
    case PART: s.part = mutation.value; break;
    case FROM: s.from = mutation.value; break;
    case TO: s.to = mutation.value; break;
    case OWN: s.adds_input = mutation.value; break;
    case FROM_TERMS: s.from_terms = mutation.value; break;
    }
    return s;
}

static void mutate_step(const schedule *plan, int me, int index)
{
    static const int lowest[] = {STEP_REDUCE, -1, NOBODY, NOBODY, false, false};
    static const int highest[] = {STEP_REPEAT, BROKEN_SIZE, BROKEN_SIZE,
                                  BROKEN_SIZE, true,        BROKEN_SIZE};
    schedule broken = *plan;
    broken.step_at = mutated_step;
    for (field f = KIND; f <= FROM_TERMS; f++) {
        for (int value = lowest[f]; value <= highest[f]; value++) {
            mutation = (struct mutation){plan, me, index, f, value};
            bool same = value == field_of(plan->step_at(me, BROKEN_SIZE, index), f);
            if (same != (strcmp(fault_of(&broken, BROKEN_SIZE), "none") == 0))
                fail_msg("%s: member %d, step %d, field %d = %d", plan->name, me, index, f, value);
        }
    }
}

static void any_change_to_any_step_is_caught(void **state)
{
    (void)state;
    const schedule *const plans[] = {&schedule_ring, &schedule_tree, &schedule_direct,
                                     &schedule_two_level};
    for (int i = 0; i < 4; i++)
        for (int me = 0; me < BROKEN_SIZE; me++)
            for (int index = 0; index < plans[i]->steps(me, BROKEN_SIZE); index++)
                mutate_step(plans[i], me, index);
}

/* Direct, with every send of a phase ahead of its receives, and peers served in member order. */
static step eager_step(int me, int size, int index)
{
    int peers = size - 1, finish = 2 * peers - 1;
    int turn = (index <= finish ? index : index + 1) % peers;
    int peer = turn + (turn >= me);
    if (index < peers)
        return (step){STEP_REDUCE, peer, NOBODY, peer, .adds_input = true};
    if (index < finish)
        return (step){STEP_REDUCE, me, peer, NOBODY, .adds_input = turn == 0, .from_terms = 1};
    if (index == finish)
        return (step){STEP_FINISH, me, peer, me == 0, .adds_input = turn == 0, .from_terms = 1};
    if (index < finish + peers)
        return (step){STEP_REPEAT, me, NOBODY, peer, .adds_input = false};
    return (step){STEP_RELAY, peer, peer, NOBODY, .from_terms = size};
}

static void a_schedule_that_needs_buffering_is_caught(void **state)
{
    (void)state;
    schedule eager = schedule_direct;
    eager.step_at = eager_step;
    assert_string_equal(fault_of(&eager, WINDOW + 1), "none");
    assert_string_equal(fault_of(&eager, 4 * WINDOW), "deadlock");
}

static int one_step_short(int me, int size)
{
    return schedule_ring.steps(me, size) - (me == 0);
}

static void wrong_counts_are_caught(void **state)
{
    (void)state;
    schedule broken = schedule_ring;
    broken.steps = one_step_short;
    assert_string_equal(fault_of(&broken, BROKEN_SIZE), "a message is never received");

    broken = schedule_tree;
    broken.parts = schedule_ring.parts;
    assert_string_equal(fault_of(&broken, BROKEN_SIZE), "a part is never kept");

    broken = schedule_ring;
    broken.encodings = schedule_direct.encodings;
    assert_string_equal(fault_of(&broken, BROKEN_SIZE), "encodings() is wrong");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ring_is_right),
        cmocka_unit_test(tree_is_right),
        cmocka_unit_test(direct_is_right),
        cmocka_unit_test(two_level_is_right),
        cmocka_unit_test(served_is_right),
        cmocka_unit_test(two_level_has_few_peers_and_little_extra_traffic),
        cmocka_unit_test(direct_spreads_every_turn_over_all_members),
        cmocka_unit_test(tree_is_light_on_every_member),
        cmocka_unit_test(any_change_to_any_step_is_caught),
        cmocka_unit_test(a_schedule_that_needs_buffering_is_caught),
        cmocka_unit_test(wrong_counts_are_caught),
    };
    return cmocka_run_group_tests_name("schedules", tests, NULL, NULL);
}
