/* The cost model against closed forms, and against a simulation that shares no code with it. */
#include "collectives/cost.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define assert_near(value, wanted, share)                                            \
    do {                                                                             \
        if (!(fabs((double)(value) - (wanted)) <= (share) * (double)(wanted)))       \
            fail_msg("%s is %g, not %g", #value, (double)(value), (double)(wanted)); \
    } while (0)
#define ROUNDING 1e-9

enum { FRAGMENT = 32 << 10, SCHEDULES = 4 };
static const size_t MEBI = 1 << 20;
static const schedule *const schedules[SCHEDULES] = {&schedule_direct, &schedule_ring,
                                                     &schedule_tree, &schedule_two_level};
static const cost_engine engine = {.channels = 32,
                                   .piece_bytes = 512 << 10,
                                   .fragments = {FRAGMENT, 8 * FRAGMENT},
                                   .depths = {8, 32}};
static const cost_codec four_bits = {
    .bytes = 0.5, .encode = 4e9, .decode = 8e9, .error = 0.003, .group = 1024};

static workload taken(const schedule *s, int size)
{
    workload made;
    assert_true(workload_count(s, size, &made));
    return made;
}

static cost_cluster hosts(int nodes, double bandwidth, double latency)
{
    return (cost_cluster){.nodes = nodes,
                          .ranks = 1,
                          .domains = 1,
                          .cores = 1,
                          .network = {.latency = latency, .bandwidth = bandwidth}};
}

static cost predicted(const cost_cluster *on, const schedule *s, const cost_codec *codec,
                      size_t bytes, int depth)
{
    workload counts = taken(s, on->nodes);
    cost_call call = {on, &engine, bytes / sizeof(float), sizeof(float), 0};
    return cost_predict(&call, (cost_choice){codec, &counts, FRAGMENT, depth});
}

/* ---- The workload ---------------------------------------------------------------------------- */

static void test_ring_and_direct_count_as_their_formulas_say(void **unused)
{
    (void)unused;
    static const int sizes[] = {2, 3, 5, 16, 131, 4096};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        double n = sizes[i];
        workload ring = taken(&schedule_ring, sizes[i]), direct = taken(&schedule_direct, sizes[i]);
        assert_near(ring.most.of[COST_WIRE], 2 * (n - 1), ROUNDING);
        assert_near(ring.chains[0].of[COST_HOP], 2 * (n - 1), ROUNDING);
        assert_near(ring.encoded_energy, (n + 1) / 2, ROUNDING);
        assert_near(direct.most.of[COST_WIRE], 2 * (n - 1), ROUNDING);
        assert_near(direct.chains[0].of[COST_HOP], 2 * ceil((n - 1) / SCHEDULE_WINDOW), ROUNDING);
        assert_near(direct.encoded_energy, 2 - 1 / n, ROUNDING);
        assert_near(direct.most.of[COST_ENCODE], n, ROUNDING);
        assert_near(direct.most.of[COST_DECODE], 2 * n - 1, ROUNDING);
        assert_near(direct.most.of[COST_ADD], n - 1, ROUNDING);
    }
}

static void test_a_full_tree_counts_as_its_formulas_say(void **unused)
{
    (void)unused;
    for (int height = 3; height <= 12; height += 3) {
        int n = (1 << height) - 1;
        workload tree = taken(&schedule_tree, n);
        assert_near(tree.most.of[COST_WIRE], 4, ROUNDING);
        assert_near(tree.mean.of[COST_WIRE], 4.0 * (n - 1) / n, ROUNDING);
        assert_near(tree.chains[0].of[COST_HOP], 2 * (height - 1), ROUNDING);
        /* A member's data is encoded once for each level from its own up. */
        assert_near(tree.encoded_energy, ((height - 1.0) * (n + 1) + 1) / n, ROUNDING);
    }
}

static step waits_first(int member, int size, int index)
{
    return schedule_ring.step_at(member, size, index + (index == 0));
}

static void test_a_schedule_that_hangs_has_no_workload(void **unused)
{
    (void)unused;
    schedule stuck = schedule_ring;
    stuck.step_at = waits_first;
    workload made;
    assert_false(workload_count(&stuck, 5, &made));
}

/* ---- Each bound alone ---------------------------------------------------------------------- */

static void test_a_slow_link_bounds_the_time(void **unused)
{
    (void)unused;
    cost_cluster on = hosts(4, 1e7, 0);
    cost exact = predicted(&on, &schedule_ring, NULL, 64 * MEBI, 8);
    assert_near(exact.wire_bytes, 1.5 * 64 * MEBI, ROUNDING);
    assert_near(exact.seconds, exact.wire_bytes / 1e7, ROUNDING);
    assert_int_equal(exact.bound, BOUND_LINK);
    assert_true(exact.error == 0);
    assert_near(exact.scratch, 8 * (2 * (512 << 10) + 10 * (64 << 10)), ROUNDING);

    cost coded = predicted(&on, &schedule_ring, &four_bits, 64 * MEBI, 8);
    assert_near(coded.seconds, exact.seconds / 8, 0.01);
    assert_near(coded.error, 2.5 * four_bits.error, ROUNDING);

    on.ranks = 4; /* each byte still leaves a node once */
    assert_near(predicted(&on, &schedule_ring, NULL, 64 * MEBI, 8).seconds, exact.seconds,
                ROUNDING);
    on.network.shared = 2e7;
    cost crowded = predicted(&on, &schedule_ring, NULL, 64 * MEBI, 8);
    assert_near(crowded.seconds, 2 * exact.seconds, ROUNDING);
    assert_int_equal(crowded.bound, BOUND_FABRIC);
}

static void test_latency_bounds_a_shallow_pipeline(void **unused)
{
    (void)unused;
    cost_cluster on = hosts(4, 0, 1e-3);
    cost shallow = predicted(&on, &schedule_ring, NULL, 64 * (size_t)FRAGMENT, 1);
    assert_near(shallow.seconds, (2 + 16 * 6) * 1e-3, ROUNDING); /* with the agreement's 2 hops */
    assert_int_equal(shallow.bound, BOUND_LATENCY);
    cost deep = predicted(&on, &schedule_ring, NULL, 64 * (size_t)FRAGMENT, 8);
    assert_near(deep.seconds, (2 + 2 * 6) * 1e-3, ROUNDING);
}

static void test_hosts_that_share_cores_add_up_their_work(void **unused)
{
    (void)unused;
    cost_cluster on = hosts(4, 0, 0);
    on.network.processor = 1e9;
    double bytes = 64.0 * MEBI, work = bytes / 4e9 + 1.75 * bytes / 8e9 + 1.5 * bytes / 8 / 1e9;
    assert_near(predicted(&on, &schedule_direct, &four_bits, 64 * MEBI, 8).seconds, work, ROUNDING);
    on.cores = 0.5;
    cost shared = predicted(&on, &schedule_direct, &four_bits, 64 * MEBI, 8);
    assert_near(shared.seconds, 2 * work, ROUNDING);
    assert_int_equal(shared.bound, BOUND_CPU);
}

static void test_a_node_is_bound_by_its_levels(void **unused)
{
    (void)unused;
    cost_cluster on = {.nodes = 1, .ranks = 8, .domains = 2, .cores = 8};
    on.numa.bandwidth = 8e9;
    on.node.bandwidth = 2e9;
    double slice = 8.0 * MEBI;
    cost alone = predicted(&on, &schedule_direct, NULL, 64 * MEBI, 8);
    assert_near(alone.seconds, 2 * slice * (3 / 8e9 + 4 / 2e9), ROUNDING);
    assert_int_equal(alone.bound, BOUND_NODE);
    assert_true(alone.wire_bytes == 0);
    on.node.shared = 4e9;
    assert_near(predicted(&on, &schedule_direct, NULL, 64 * MEBI, 8).seconds,
                8 * 2 * slice * 4 / 4e9, ROUNDING);
}

/* ---- A simulation: every member, fragment and message, in the order of time ---------------- */

enum { MEMBERS = 12, ROWS = 24, MAX_BETWEEN = 2 * MEMBERS };

typedef struct simulation {
    const schedule *schedule;
    int size, depth;
    double latency, wire, encode, decode;
    double core[MEMBERS], out[MEMBERS], in[MEMBERS]; /* when each is next free */
    struct lane {
        int index;
        double ready;
        int sent[MEMBERS], taken[MEMBERS];    /* by sender */
        double arrives[MEMBERS][MAX_BETWEEN]; /* likewise */
    } lanes[MEMBERS][ROWS];
    int queue_length;
    struct packet {
        int from, to, row;
        double leaves;
    } queued[MEMBERS * ROWS * MAX_BETWEEN];
} simulation;

static bool is_done(const simulation *s, int member, int row)
{
    return s->lanes[member][row].index == s->schedule->steps(member, s->size);
}

/* When a fragment could next do something on a member; infinite while it waits for another. */
static double next_moment(const simulation *s, int member, int row)
{
    const struct lane *l = &s->lanes[member][row];
    if (is_done(s, member, row) || (row >= s->depth && !is_done(s, member, row - s->depth)))
        return INFINITY;
    double ready = fmax(l->ready, row >= s->depth ? s->lanes[member][row - s->depth].ready : 0);
    int from = s->schedule->step_at(member, s->size, l->index).from;
    if (from == NOBODY)
        return fmax(ready, s->core[member]);
    if (l->taken[from] == l->sent[from])
        return INFINITY;
    return fmax(fmax(ready, s->core[member]), l->arrives[from][l->taken[from]]);
}

static void take_step(simulation *s, int member, int row, double now)
{
    struct lane *l = &s->lanes[member][row];
    step t = s->schedule->step_at(member, s->size, l->index++);
    if (t.from != NOBODY) {
        l->taken[t.from]++;
        now += s->decode;
    }
    if (t.kind == STEP_FINISH)
        now += s->encode + s->decode;
    if (t.kind == STEP_REDUCE && t.to != NOBODY)
        now += s->encode;
    s->core[member] = l->ready = now;
    if (t.to == NOBODY)
        return;
    s->out[member] = fmax(now, s->out[member]) + s->wire;
    s->queued[s->queue_length++] = (struct packet){member, t.to, row, s->out[member] - s->wire};
}

/* Lets the first message to leave take its turn at its receiver, if it leaves before `limit`. */
static bool deliver(simulation *s, double limit)
{
    struct packet *first = s->queued;
    for (int i = 1; i < s->queue_length; i++)
        first = s->queued[i].leaves < first->leaves ? &s->queued[i] : first;
    if (s->queue_length == 0 || first->leaves > limit)
        return false;
    s->in[first->to] = fmax(s->in[first->to], first->leaves + s->latency) + s->wire;
    struct lane *there = &s->lanes[first->to][first->row];
    there->arrives[first->from][there->sent[first->from]++] = s->in[first->to];
    *first = s->queued[--s->queue_length];
    return true;
}

static double simulate(simulation *s, int rows)
{
    for (double end = 0;;) {
        int member = NOBODY, row = 0;
        double first = INFINITY;
        for (int i = 0; i < rows * s->size; i++) {
            double moment = next_moment(s, i % s->size, i / s->size);
            if (moment < first) {
                first = moment;
                member = i % s->size;
                row = i / s->size;
            }
        }
        if (deliver(s, first))
            continue;
        if (member == NOBODY)
            return end;
        take_step(s, member, row, first);
        end = fmax(end, s->core[member]);
    }
}

/* The prediction over the simulated time. */
static double ratio_of(const schedule *of, cost_cluster on, int rows, int depth)
{
    static simulation s;
    double floats = 8.0 * FRAGMENT;
    s = (simulation){.schedule = of,
                     .size = on.nodes,
                     .depth = depth,
                     .latency = on.network.latency,
                     .wire = FRAGMENT / on.network.bandwidth,
                     .encode = floats / four_bits.encode,
                     .decode = floats / four_bits.decode};
    size_t bytes = (size_t)floats * (size_t)(rows * of->parts(on.nodes));
    double rounds = floor(log2(on.nodes)) + (on.nodes & (on.nodes - 1) ? 2 : 0);
    return predicted(&on, of, &four_bits, bytes, depth).seconds /
           (simulate(&s, rows) + rounds * on.network.latency);
}

static void test_predictions_follow_a_simulation(void **unused)
{
    (void)unused;
    static const int sizes[] = {2, 5, MEMBERS}, shapes[][2] = {{1, 8}, {3, 8}, {6, 1}, {ROWS, 8}};
    /* Bound by the link, the processor, latency, and all alike. */
    static const double links[][2] = {{1e7, 1e-5}, {1e10, 1e-6}, {1e9, 5e-3}, {5e8, 6e-5}};
    int cases = 0, close = 0;
    for (int i = 0; i < SCHEDULES * 3 * 4 * 4; i++, cases++) {
        const schedule *of = schedules[i / 48];
        const int *shape = shapes[i / 4 % 4], size = sizes[i / 16 % 3];
        double ratio =
            ratio_of(of, hosts(size, links[i % 4][0], links[i % 4][1]), shape[0], shape[1]);
        close += fabs(ratio - 1) <= 0.1;
        if (fabs(ratio - 1) > 0.25)
            fail_msg("%s, %d nodes, %d rows, depth %d, link %d: %.2f of the simulated time",
                     of->name, size, shape[0], shape[1], i % 4, ratio);
    }
    assert_true(close >= cases * 9 / 10);
}

/* ---- Choosing ------------------------------------------------------------------------------ */

static cost chosen(cost_cluster on, const cost_engine *with, const cost_codec *codec, size_t bytes)
{
    workload all[SCHEDULES];
    for (int i = 0; i < SCHEDULES; i++)
        all[i] = taken(schedules[i], on.nodes);
    cost_call call = {&on, with, bytes / sizeof(float), sizeof(float), 0};
    cost best = cost_choose(&call, codec, all, SCHEDULES);

    /* Nothing with no more error is much faster. */
    for (int i = 0; i < 2 * SCHEDULES; i++) {
        cost forced = cost_tune(&call, i % 2 ? codec : NULL, &all[i / 2]);
        assert_true(forced.error > best.error || best.seconds <= 1.1 * forced.seconds);
    }
    static workload kept;
    if (best.choice.workload) {
        kept = *best.choice.workload;
        best.choice.workload = &kept;
    }
    return best;
}

static void test_a_codec_is_only_a_permission(void **unused)
{
    (void)unused;
    cost_engine riding = engine;
    riding.eager_bytes = 8192;
    assert_non_null(chosen(hosts(4, 1e8, 5e-5), &riding, &four_bits, 64 * MEBI).choice.codec);
    assert_null(chosen(hosts(4, 1e8, 5e-5), &riding, NULL, 64 * MEBI).choice.codec);
    assert_null(chosen(hosts(4, 1e10, 5e-5), &riding, &four_bits, 64 * MEBI).choice.codec);
    cost small = chosen(hosts(4, 1e8, 5e-5), &riding, &four_bits, 1024);
    assert_null(small.choice.workload);
    assert_near(small.seconds, 2 * (5e-5 + 1024 / 1e8), ROUNDING);
}

static void test_error_counts_against_a_faster_schedule(void **unused)
{
    (void)unused;
    cost_cluster on = hosts(256, 1e8, 1e-6);
    workload pair[] = {taken(&schedule_ring, on.nodes), taken(&schedule_two_level, on.nodes)};
    cost_call call = {&on, &engine, 64 * MEBI, sizeof(float), 0};
    assert_true(1.05 * cost_tune(&call, &four_bits, &pair[0]).seconds <
                cost_tune(&call, &four_bits, &pair[1]).seconds);
    assert_ptr_equal(cost_choose(&call, NULL, pair, 2).choice.workload, &pair[0]);
    assert_ptr_equal(cost_choose(&call, &four_bits, pair, 2).choice.workload, &pair[1]);
}

static void test_a_full_link_takes_the_ring_on_a_tie(void **unused)
{
    (void)unused;
    cost_cluster on = hosts(8, 1e8, 1e-6);
    assert_near(predicted(&on, &schedule_ring, NULL, 64 * MEBI, 8).seconds,
                predicted(&on, &schedule_direct, NULL, 64 * MEBI, 8).seconds, 0.01);
    assert_ptr_equal(chosen(on, &engine, NULL, 64 * MEBI).choice.workload->schedule,
                     &schedule_ring);
    assert_ptr_equal(chosen(on, &engine, &four_bits, 64 * MEBI).choice.workload->schedule,
                     &schedule_direct);
}

static void test_tuning_suits_the_link(void **unused)
{
    (void)unused;
    assert_ptr_equal(chosen(hosts(128, 1e9, 1e-4), &engine, NULL, 16384).choice.workload->schedule,
                     &schedule_tree);
    assert_int_equal(chosen(hosts(2, 1e9, 1e-2), &engine, NULL, 64 * MEBI).choice.depth, 32);

    cost_cluster on = hosts(2, 1e8, 2e-5);
    on.network.overhead = 5e-5;
    on.network.eager = FRAGMENT;
    assert_int_equal(chosen(on, &engine, NULL, 64 * MEBI).choice.fragment, FRAGMENT);
    on.network.bandwidth = 1e10;
    assert_int_equal(chosen(on, &engine, NULL, 64 * MEBI).choice.fragment, 8 * FRAGMENT);
}

/* Among very many members only one column of the grid is walked, and its guests are left out. */
static void test_a_short_walk_counts_as_the_full_one(void **unused)
{
    (void)unused;
    schedule in_full = schedule_two_level;
    in_full.regular_size = NULL;
    for (int size = 33 * 32; size <= 34 * 32 - 1; size += 31) {
        workload brief, full;
        assert_true(workload_count(&schedule_two_level, size, &brief));
        assert_true(workload_count(&in_full, size, &full));
        double slack = size == 33 * 32 ? 1e-9 : 0.05;
        assert_near(brief.encoded_energy, full.encoded_energy, slack);
        for (int t = 0; t < COST_KINDS; t++) {
            assert_near(brief.most.of[t], full.most.of[t], slack);
            assert_near(brief.mean.of[t], full.mean.of[t], slack);
        }
        assert_near(brief.chains[0].of[COST_HOP], full.chains[0].of[COST_HOP], slack);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_short_walk_counts_as_the_full_one),
        cmocka_unit_test(test_ring_and_direct_count_as_their_formulas_say),
        cmocka_unit_test(test_a_full_tree_counts_as_its_formulas_say),
        cmocka_unit_test(test_a_schedule_that_hangs_has_no_workload),
        cmocka_unit_test(test_a_slow_link_bounds_the_time),
        cmocka_unit_test(test_latency_bounds_a_shallow_pipeline),
        cmocka_unit_test(test_hosts_that_share_cores_add_up_their_work),
        cmocka_unit_test(test_a_node_is_bound_by_its_levels),
        cmocka_unit_test(test_predictions_follow_a_simulation),
        cmocka_unit_test(test_a_codec_is_only_a_permission),
        cmocka_unit_test(test_error_counts_against_a_faster_schedule),
        cmocka_unit_test(test_a_full_link_takes_the_ring_on_a_tie),
        cmocka_unit_test(test_tuning_suits_the_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
