/* What the report concludes from given figures: here of a run of 10 s on a link of 200 Mbit/s. */
#include "src/dropin/verdict.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

static report r;
static verdict v;

static int start(void **state)
{
    (void)state;
    r = (report){.size = 2,
                 .ranks = 1,
                 .nodes = 2,
                 .node_size = 1,
                 .link = {25e6, 20e-6, "measured"},
                 .sees_all_calls = true,
                 .least_coded = 64 << 10,
                 .groups[SUMS] = true,
                 .command = "./solver 'my input'",
                 .seconds = 10};
    return 0;
}

/* 250 MB in all. */
static void add_alltoalls(int size_class, double seconds, const char *how)
{
    call_row like = {
        .is.kind = KIND_ALLTOALL, .size_class = size_class, .is_double = true, .codable = true};
    snprintf(like.how, sizeof like.how, "%s", how);
    report_add_to_row(&r, report_row_like(&r, &like), 1000, 250000000, seconds);
    report_add_function(&r, "MPI_Alltoall", 1000, seconds);
}

static void observe(const char *name, collective_group group, double saved, double error)
{
    comparison made = {
        .halved = {.seconds = 8 - saved, .codec = "any"},
        .reference_seconds = 8,
        .error = {.largest = error, .peak = 1, .error_norm = error, .reference_norm = 1}};
    snprintf(made.codec, sizeof made.codec, "%s", name);
    report_add_comparison(&r, &made, group, 1000);
    r.observing = true;
}

static void concludes(int finding, const char *answer, const char *options)
{
    char command[SENTENCE] = "";
    if (options)
        snprintf(command, sizeof command, "hvd run %s ./solver 'my input'", options);
    report_sort(&r);
    verdict_reach(&r, &v);
    if (!strstr(v.answer, answer))
        fail_msg("the answer is: %s", v.answer);
    assert_int_equal(v.finding, finding);
    assert_string_equal(v.command, command);
}

static void messages_are_beyond_help(void **state)
{
    (void)state;
    report_add_function(&r, "MPI_Wait", 1, 0.5);
    report_add_function(&r, "MPI_Send", 1, 8.8);
    add_alltoalls(18, 0.05, "MPI: no codec named");
    concludes(CANNOT_HELP, "took 0.5% of the run. Halved leaves point-to-point messages", NULL);
    assert_string_equal(v.time,
                        "The program spent 94% of 10 s in MPI: 88% in MPI_Send, 5.0% in MPI_Wait.");
    assert_non_null(strstr(v.link, "as measured, carries 200 Mbit/s with a latency of 20 us"));
}

static void so_are_other_collectives_and_overlapped_sums(void **state)
{
    (void)state;
    call_row like = {.is.form = FORM_NON_BLOCKING, .size_class = 22, .codable = true};
    report_add_to_row(&r, report_row_like(&r, &like), 100, 400000000, 6);
    report_add_function(&r, "MPI_Wait", 100, 0.1);
    report_add_function(&r, "MPI_Gather", 1, 3);
    concludes(CANNOT_HELP, "took 1.0% of the run. Halved does not shorten the time in MPI_Gather",
              NULL);
}

static void the_audit_suits_the_number_of_calls(void **state)
{
    (void)state;
    strcpy(r.codec, "q8");
    r.coded.calls = 40;
    concludes(HELPED, "coded 40 calls", "--codec q8 --audit 3");
    r.coded.calls = 4000;
    concludes(HELPED, "coded 4000 calls", "--codec q8 --audit 53");
    r.audit = 53; /* which no communicator has reached */
    concludes(HELPED, "coded 4000 calls", "--codec q8 --audit 1");
}

static void so_are_fast_links_and_single_nodes(void **state)
{
    (void)state;
    add_alltoalls(18, 8, "MPI: no codec named");
    r.link.bytes_per_second = 25e9;
    concludes(CANNOT_HELP, "took 80% of the run, but their bytes need at most 0.2%", NULL);
    r.nodes = 1;
    concludes(CANNOT_HELP, "on one node", NULL);
}

static void the_threshold_suits_the_calls(void **state)
{
    (void)state;
    add_alltoalls(18, 4, "MPI: no codec named");
    add_alltoalls(13, 0.1, "MPI: small");
    concludes(MAY_HELP, "took 41% of the run", "--observe=lossless,rel:1e-9,fp32,rel:1e-6");
    add_alltoalls(16, 4, "MPI: small");
    concludes(MAY_HELP, "took 81% of the run",
              "--observe=lossless,rel:1e-9,fp32,rel:1e-6 --threshold 32KiB");
}

static void accuracy_comes_before_the_last_of_the_speed(void **state)
{
    (void)state;
    add_alltoalls(18, 8, "MPI: observing");
    observe("lossless", ALLTOALLS, 0.3, 0);
    concludes(CANNOT_HELP, "the best would save 3.0% of the run", NULL);
    observe("rel:1e-06", ALLTOALLS, 6, 1e-6);
    observe("rel:1e-09", ALLTOALLS, 4, 1e-9);
    observe("rel:1e-09", BROADCASTS, 0.05, 1e-3);
    concludes(WOULD_HELP, "would save 4 s, or 40% of the run, with errors of up to 1.0e-09",
              "--codec rel:1e-09 --calls alltoall --threshold 64KiB --audit 1");
}

static void a_codec_that_never_ran_gets_its_cause(void **state)
{
    (void)state;
    strcpy(r.codec, "q8");
    r.groups[ALLTOALLS] = true;
    add_alltoalls(18, 8, "MPI: fast link");
    concludes(DID_NOT_HELP, "MPI_Alltoall's (MPI: fast link)",
              "--observe=lossless,rel:1e-9,fp32,rel:1e-6");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(messages_are_beyond_help, start),
        cmocka_unit_test_setup(so_are_other_collectives_and_overlapped_sums, start),
        cmocka_unit_test_setup(the_audit_suits_the_number_of_calls, start),
        cmocka_unit_test_setup(so_are_fast_links_and_single_nodes, start),
        cmocka_unit_test_setup(the_threshold_suits_the_calls, start),
        cmocka_unit_test_setup(accuracy_comes_before_the_last_of_the_speed, start),
        cmocka_unit_test_setup(a_codec_that_never_ran_gets_its_cause, start),
    };
    return cmocka_run_group_tests_name("verdict", tests, NULL, NULL);
}
