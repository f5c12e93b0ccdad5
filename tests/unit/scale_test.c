/* The real negotiation and schedules for very many nodes, in one process. It prints how they grow.
 *
 *     scale_test [NODES] */
#include "collectives/workload.h"
#include "src/base/clock.h"
#include "src/negotiate/negotiator.h"
#include "tests/unit/draw.h"
#include "tests/unit/network.h"

#include <hvd_codec.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static int nodes = 1100;

/* ---- Negotiation --------------------------------------------------------------------------- */

typedef struct node {
    exchange exchange;
    negotiator negotiator;
    announcement call;
    int64_t value;
} node;

static node *propose_a_sum(int rank)
{
    node *n = calloc(1, sizeof *n); /* one by one, since most of it is never touched */
    assert_non_null(n);
    network_connect(&n->exchange, rank, NULL);
    negotiator_open(&n->negotiator, &n->exchange, LANES_SCALAR);
    n->value = rank;
    n->call = (announcement){.signature = 1,
                             .state = CALL_WAITING,
                             .eager = {{&n->value, HVD_INT64, 1}, 1, HVD_INT64, HVD_SUM}};
    negotiator_add(&n->negotiator, &n->call);
    negotiator_propose(&n->negotiator, 0, 0);
    return n;
}

static void test_a_small_sum_takes_a_hop_for_each_doubling(void **unused)
{
    (void)unused;
    const int size = nodes;
    network_open(size);
    node **all = calloc((size_t)size, sizeof(node *));
    for (int rank = 0; rank < size; rank++)
        all[rank] = propose_a_sum(rank);
    for (bool moved = true; moved;) {
        moved = false;
        for (int rank = 0; rank < size; rank++)
            moved |= negotiator_progress(&all[rank]->negotiator) != BLOCKED;
    }
    int hops = 0, sent = 0, doublings = ilogb(size);
    for (int rank = 0; rank < size; rank++) {
        const negotiator *n = &all[rank]->negotiator;
        assert_true(negotiator_has_decided(n));
        int64_t sum = 0;
        memcpy(&sum, negotiator_decision(n)->arrays, sizeof sum);
        assert_int_equal(sum, (int64_t)size * (size - 1) / 2);
        hops = (int)fmax(hops, endpoints[rank].hops);
        sent = (int)fmax(sent, endpoints[rank].sent);
        free(all[rank]);
    }
    free(all);
    print_message("# negotiation: %d hops, and %d messages from a node at most\n", hops, sent);
    assert_in_range(hops, doublings, doublings + 2);
    assert_in_range(sent, doublings, doublings + 2);
}

/* ---- Schedules ----------------------------------------------------------------------------- */

enum { COUNT = 32 * HVD_BLOCK };

/* The first part's way through a schedule. Each member's data is Gaussian. */
typedef struct journey {
    const schedule *schedule;
    double exact[COUNT];
    uint64_t seed;
} journey;

static void pass_through_q4(journey *j, float *values)
{
    static _Alignas(64) uint8_t encoded[COUNT];
    hvd_coding coding = {sizeof coding, "q4", COUNT, HVD_FLOAT32, .seed = draw(&j->seed)};
    assert_int_equal(hvd_encode(&coding, values, encoded), HVD_OK);
    assert_int_equal(hvd_decode(&coding, encoded, values), HVD_OK);
}

static bool adds_to_first_part(step s)
{
    return s.part == 0 && (s.kind == STEP_REDUCE || s.kind == STEP_FINISH);
}

/* Adds what the member's sum of the part decodes to, once it has sent or finished that. */
// NOLINTNEXTLINE(misc-no-recursion): a sum is made of other members' sums
static void add_sum_of(journey *j, int member, float *to)
{
    float *sum = calloc(COUNT, sizeof *sum);
    for (int index = 0;; index++) {
        step s = j->schedule->step_at(member, nodes, index);
        if (!adds_to_first_part(s))
            continue;
        if (s.from != NOBODY)
            add_sum_of(j, s.from, sum);
        for (int i = 0; s.adds_input && i < COUNT; i++) {
            float own = (float)draw_gaussian(&j->seed);
            sum[i] += own;
            j->exact[i] += own;
        }
        if (s.to != NOBODY || s.kind == STEP_FINISH)
            break;
    }
    pass_through_q4(j, sum);
    for (int i = 0; i < COUNT; i++)
        to[i] += sum[i];
    free(sum);
}

static int owner_of_first_part(const schedule *how)
{
    for (int member = 0; member < nodes; member++) {
        for (int index = 0; index < how->steps(member, nodes); index++) {
            step s = how->step_at(member, nodes, index);
            if (s.part == 0 && s.kind == STEP_FINISH)
                return member;
        }
    }
    return NOBODY;
}

static double nmse_of(const float *got, const double *exact)
{
    double error = 0, energy = 0;
    for (int i = 0; i < COUNT; i++) {
        error += pow(got[i] - exact[i], 2);
        energy += exact[i] * exact[i];
    }
    return error / energy;
}

static double error_of_one_encoding(void)
{
    static journey j;
    static float values[COUNT];
    for (int i = 0; i < COUNT; i++)
        j.exact[i] = values[i] = (float)draw_gaussian(&j.seed);
    pass_through_q4(&j, values);
    return nmse_of(values, j.exact);
}

/* The model takes errors to add up. Round a ring they compound, once they rival the sum itself. */
static void test_the_error_of_q4_is_what_the_model_says(void **unused)
{
    (void)unused;
    workload counted[WORKLOADS];
    double began = processor_now();
    assert_true(workload_count_all(nodes, counted));
    print_message("# walking all schedules for the tuner: %.2f s\n", processor_now() - began);
    for (const workload *each = counted; each < counted + WORKLOADS; each++) {
        journey j = {.schedule = each->schedule};
        float result[COUNT] = {0};
        add_sum_of(&j, owner_of_first_part(j.schedule), result);
        double found = nmse_of(result, j.exact);
        double predicted = each->encoded_energy * error_of_one_encoding();
        print_message("# %-9s %6.0f hops, %6.0f messages; NMSE %.3g, predicted %.3g\n",
                      j.schedule->name, each->chains[0].of[COST_HOP], each->most.of[COST_WIRE],
                      found, predicted);
        assert_true(found > 0.8 * predicted);
        assert_true(found < 1.25 * predicted || j.schedule == &schedule_ring);
    }
}

int main(int argc, char **argv)
{
    nodes = argc > 1 ? (int)strtol(argv[1], NULL, 10) : nodes;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_small_sum_takes_a_hop_for_each_doubling),
        cmocka_unit_test(test_the_error_of_q4_is_what_the_model_says)};
    return nodes < 2 || cmocka_run_group_tests(tests, NULL, NULL);
}
