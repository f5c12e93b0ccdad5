/* A profile as text, its codecs' figures, and the blame for slow links. */
#include "src/tuner/survey.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define CLUSTER "[cluster]\nnodes = 4\nranks = 2\ndomains = 1\ncores = 0.5\nadd = 8 GB/s\n"
#define INSIDE(name) "[" name "]\nlatency = 1 us\nbandwidth = 40 Gbit/s\n"
#define BUT_NETWORK "halved-profile 1\n" CLUSTER INSIDE("numa") INSIDE("node")
#define WHOLE BUT_NETWORK "[network]\nlatency = 50 us\nbandwidth = 1 Gbit/s\n" /* 16 lines */

static hvd_status read_text(const char *text, profile *out)
{
    FILE *file = fmemopen((void *)text, strlen(text), "r");
    hvd_status status = profile_read(file, "p", out);
    fclose(file);
    return status;
}

static char *as_text(const profile *p)
{
    char *text = NULL;
    size_t length = 0;
    FILE *file = open_memstream(&text, &length);
    profile_write(p, file);
    fclose(file);
    return text;
}

static bool near(double value, double wanted)
{
    return fabs(value - wanted) <= 1e-3 * wanted;
}

static void test_a_profile_survives_being_saved(void **unused)
{
    (void)unused;
    profile made = profile_typical(512, 8, false), loaded;
    assert_int_equal(profile_try_usual(&made, lane_set_best()), HVD_OK);
    profile_state_link(&made, 1.25e9, 40e-6);
    made.cluster.network.shared = 3e10;
    char *first = as_text(&made);
    assert_int_equal(read_text(first, &loaded), HVD_OK);
    char *second = as_text(&loaded);
    assert_string_equal(first, second);
    free(first);
    free(second);

    const cost_level *network = &loaded.cluster.network;
    assert_int_equal(loaded.cluster.nodes, 512);
    assert_true(near(network->bandwidth, 1.25e9) && near(network->latency, 40e-6));
    assert_true(near(network->shared, 3e10) && network->eager == LARGEST_EAGER);
    assert_int_equal(loaded.codec_count, made.codec_count);
    for (int i = 0; i < made.codec_count; i++) {
        const cost_codec *a = &loaded.codecs[i].cost, *b = &made.codecs[i].cost;
        assert_true(near(a->bytes, b->bytes) && near(a->error, b->error));
        assert_true(near(a->encode, b->encode) && near(a->decode, b->decode));
        assert_true(a->group == b->group && a->state == b->state);
    }
}

static void test_a_saved_profile_that_is_cut_anywhere_is_refused(void **unused)
{
    (void)unused;
    profile p;
    assert_int_equal(profile_load("tests/plan/1.0.0/measured.profile", &p), HVD_OK);
    char *text = as_text(&p), *longer = NULL;
    assert_true(asprintf(&longer,
                         "%s[codec abs:1d-9]\nbits = 8\nencode = 2 GB/s\n"
                         "decode = 3 GB/s\nerror = 1.5D-8\n",
                         text) > 0);
    int saved = p.codec_count;
    assert_int_equal(read_text(longer, &p), HVD_OK);
    assert_string_equal(p.codecs[saved].name, "abs:1e-09");
    assert_true(near(p.codecs[saved].cost.error, 1.5e-8));

    for (size_t length = strlen(text) - 2; length > 0; length--) { /* the last byte is a newline */
        text[length] = '\0';
        if (read_text(text, &p) != HVD_ERR_FILE)
            fail_msg("accepted after %zu bytes", length);
    }
    free(text);
    free(longer);
}

/* Written again, the profile must have every line of the file after the first. */
static profile loaded_whole(const char *path)
{
    profile p;
    assert_int_equal(profile_load(path, &p), HVD_OK);
    char *again = as_text(&p), *stored = NULL;
    size_t room = 0;
    FILE *file = fopen(path, "re");
    assert_non_null(file);
    assert_true(getdelim(&stored, &room, '\0', file) > 0);
    fclose(file);
    assert_non_null(strstr(again, strchr(stored, '\n')));
    free(again);
    free(stored);
    return p;
}

static void test_profiles_of_release_1_0_0_load_whole(void **unused)
{
    (void)unused;
    profile p = loaded_whole("tests/plan/1.0.0/described.profile");
    const cost_level *network = &p.cluster.network;
    assert_true(p.on_gpus && p.cluster.nodes == 16 && p.cluster.ranks == 8);
    assert_true(near(network->bandwidth, 12.5e9) && near(network->latency, 7e-6));
    assert_true(near(p.cluster.node.bandwidth, 100e9) && network->eager == 0);

    p = loaded_whole("tests/plan/1.0.0/measured.profile");
    assert_true(!p.on_gpus && p.cluster.nodes == 2 && near(p.cluster.add, 16.15e9));
    assert_true(near(network->bandwidth, 55.88e9 / 8) && near(network->overhead, 4.155e-6));
    assert_true(near(network->processor, 15.72e9) && network->eager == 62 << 10);
    assert_int_equal(p.codec_count, 11);
    const profile_codec *last = &p.codecs[10];
    assert_string_equal(last->name, "randomk:0.01");
    assert_true(near(last->cost.bytes, 0.3229 / 8) && near(last->cost.error, 0.9905));
    assert_true(near(last->cost.encode, 11.18e9) && near(last->cost.decode, 9.119e9));
}

static void test_it_reads_what_an_editor_leaves(void **unused)
{
    (void)unused;
    profile p;
    assert_int_equal(
        read_text("\xef\xbb\xbf# ours\r\n" BUT_NETWORK "\r\n [ Network ] \r\n"
                  "\tBandwidth=2.5GB/s # bytes\r\nlatency : 0.1ms\r\n"
                  "[codec TOPK:0.01]\nbits=0.64\nencode=1GB/s\ndecode=9GB/s\nerror=3e-1",
                  &p),
        HVD_OK);
    assert_true(near(p.cluster.network.bandwidth, 2.5e9) && near(p.cluster.network.latency, 1e-4));
    profile_codec *found = NULL;
    assert_int_equal(profile_try_codec(&p, "topk:0.01", LANES_SCALAR, &found), HVD_OK);
    assert_true(near(found->cost.bytes, 0.08) && near(found->cost.error, 0.3));
    assert_true(found->cost.state == sizeof(float));
}

static void test_values_may_be_quoted(void **unused)
{
    (void)unused;
    profile p;
    assert_int_equal(read_text(BUT_NETWORK
                               "[network]\nlatency = \"50\u00a0us\" # one way\n"
                               "\"bandwidth\": ' 8 Gbit/s '\n[cluster]\ngpus = \"yes\"\n"
                               "[codec \"topk:0.01\"]\nbits = \"0.64\"\nencode = '1 GB/s'\n"
                               "decode = 9 GB/s\nerror = 0.3\n",
                               &p),
                     HVD_OK);
    assert_true(near(p.cluster.network.latency, 50e-6) && near(p.cluster.network.bandwidth, 1e9));
    assert_true(p.on_gpus && near(p.codecs[0].cost.bytes, 0.08));
    assert_string_equal(p.codecs[0].name, "topk:0.01");
}

static void test_a_fault_is_named_with_its_line(void **unused)
{
    (void)unused;
    static const char *const cases[][2] = {
        {"# nothing\n", "p is empty"},
        {CLUSTER, "p:1: this is not a profile"},
        {"halved-profile 3\n", "p:1: the version is \"3\""},
        {"halved-profile 2\n" CLUSTER, "p has been cut off"},
        {"halved-profile 1\nnodes = 2\n", "p:2: a section such as"},
        {"halved-profile 1\n[cluster]\nnodes = 2.5\n", "p:3: nodes = \"2.5\" is not valid"},
        {"halved-profile 1\n[cluster]\nnodes = 0\n", "p:3: nodes = \"0\" is not valid"},
        {"halved-profile 1\n[cluster]\nnodes = 99999\n", "p:3: nodes = 99999 is too large"},
        {"halved-profile 1\n[cluster]\ncores = 0\n", "p:3: cores = \"0\" is not valid"},
        {BUT_NETWORK, "p: [network] lacks latency"},
        {WHOLE "shared = 1e9\n", "p:17: shared = \"1e9\" is not valid: it takes a rate with its"},
        {WHOLE "shared = 1,5 Gbit/s\n", "p:17: shared = \"1,5 Gbit/s\" is not valid"},
        {WHOLE "shared = 2 GB/S\n", "p:17: shared = \"2 GB/S\" is not valid: its unit could be"},
        {WHOLE "shared = 1e30 Gbit/s\n", "p:17: shared = 1e30 Gbit/s is too large"},
        {WHOLE "eager = 6", "p:17: eager = \"6\" is not valid"},
        {WHOLE "eager = 256", "p:17: eager = \"256\" is not valid"},
        {WHOLE "eager = 6 B\n", "p:17: eager = \"6 B\" is not valid"},
        {WHOLE "overhead = -1 us\n", "p:17: overhead = \"-1 us\" is not valid"},
        {WHOLE "shared = '1 GB/s\n", "p:17: shared = \"'1 GB/s\" is not valid"},
        {WHOLE "shared = ''\n", "p:17: shared = \"\" is not valid"},
        {WHOLE "shared =\n", "p:17: shared = \"\" is not valid"},
        {WHOLE "latency = 1 us\n", "p:17: latency is given twice"},
        {WHOLE "speed = 1\n", "p:17: unknown key \"speed\"; this section takes latency, band"},
        {WHOLE "shared\n", "p:17: \"shared\" is neither"},
        {WHOLE "[rack]\n", "p:17: unknown section \"rack\""},
        {WHOLE "[node\n", "p:17: the heading"},
        {WHOLE "[codec q44]\n", "p:17: "},
        {WHOLE "[codec q4]\nbits = 4\n", "p: [codec q4] lacks encode"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        profile p;
        assert_int_equal(read_text(cases[i][0], &p), HVD_ERR_FILE);
        if (strncmp(hvd_last_error(), cases[i][1], strlen(cases[i][1])) != 0)
            fail_msg("\"%s\" does not start with \"%s\"", hvd_last_error(), cases[i][1]);
    }
}

static void test_codecs_get_their_figures(void **unused)
{
    (void)unused;
    profile p = profile_typical(2, 1, false);
    profile_codec *q4 = NULL, *q5 = NULL, *again = NULL;
    assert_int_equal(profile_try_codec(&p, "q4", lane_set_best(), &q4), HVD_OK);
    assert_int_equal(profile_try_codec(&p, "q5", lane_set_best(), &q5), HVD_OK);
    assert_int_equal(profile_try_codec(&p, " Q4", lane_set_best(), &again), HVD_OK);
    assert_ptr_equal(q4, again);
    assert_true(fabs(q4->cost.bytes - 0.5) < 0.002);
    double gain = q4->cost.error / q5->cost.error; /* of one more bit */
    assert_true(gain > 3 && gain < 4.5);

    assert_int_equal(profile_try_codec(&p, "powersgd:4", LANES_SCALAR, &again), HVD_ERR_ARGUMENT);
    assert_int_equal(p.codec_count, 2);
}

static stragglers blamed(const double *links, int nodes)
{
    stragglers found = {0};
    double work[8];
    stragglers_of_links(links, links, nodes, work, &found);
    return found;
}

static void test_blame_goes_to_the_node_or_the_link(void **unused)
{
    (void)unused;
    assert_int_equal(blamed((double[]){9, 10, 7, 10}, 4).count, 0);

    stragglers node = blamed((double[]){1, 10, 1}, 3);
    assert_int_equal(node.count, 1);
    assert_true(node.list->kind == SLOW_NODE_LINKS && node.list->node == 0);

    stragglers link = blamed((double[]){10, 10, 10, 10, 2}, 5);
    assert_int_equal(link.count, 1);
    assert_true(link.list->kind == SLOW_LINK && link.list->node == 4 && link.list->other == 0);
    assert_true(link.list->rate == 2 && link.list->usual == 10);

    stragglers processor = {0}, disturbed = {0};
    double work[3];
    stragglers_of_links((double[]){1, 10, 1}, (double[]){9, 25, 6}, 3, work, &disturbed);
    assert_int_equal(disturbed.count, 0);

    stragglers_of_processors((double[]){10, 4}, 2, work, &processor);
    assert_true(processor.count == 1 && processor.list->node == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_profile_survives_being_saved),
        cmocka_unit_test(test_a_saved_profile_that_is_cut_anywhere_is_refused),
        cmocka_unit_test(test_profiles_of_release_1_0_0_load_whole),
        cmocka_unit_test(test_it_reads_what_an_editor_leaves),
        cmocka_unit_test(test_values_may_be_quoted),
        cmocka_unit_test(test_a_fault_is_named_with_its_line),
        cmocka_unit_test(test_codecs_get_their_figures),
        cmocka_unit_test(test_blame_goes_to_the_node_or_the_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
