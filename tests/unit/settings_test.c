#include "src/config/unknown.h"
#include "src/config/values.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { HERE = 3, THERE = 1 }; /* ranks */

static settings loaded;

static int row_of(const char *name)
{
    int row = 0;
    while (strcmp(setting_table[row].name, name) != 0)
        row++;
    return row;
}

/* Reads an environment that has only this setting. */
static hvd_status read_one(const char *name, const char *text)
{
    for (int row = 0; row < SETTINGS; row++)
        unsetenv(setting_table[row].name);
    assert_int_equal(setenv(name, text, 1), 0);
    settings_free(&loaded);
    return settings_read(HERE, &loaded);
}

static const settings *with(const char *name, const char *text)
{
    if (read_one(name, text) != HVD_OK)
        fail_msg("%s", hvd_last_error());
    return &loaded;
}

static void assert_error_has(const char *words)
{
    if (!strstr(hvd_last_error(), words))
        fail_msg("no \"%s\" in: %s", words, hvd_last_error());
}

static void blank_means_default(void **state)
{
    (void)state;
    const settings *s = with("HVD_TIMEOUT", " \r");
    assert_null(s->codec.codec);
    assert_int_equal(s->algorithm, HVD_ALGORITHM_AUTO);
    assert_true(s->selective && s->cuda_ipc);
    assert_int_equal(s->nccl, CHOICE_AUTO);
    assert_int_equal(s->threshold, THRESHOLD_AUTO);
    assert_true(s->link.bytes_per_second == 0 && s->link.seconds == 0);
    assert_null(s->node_map);
    assert_true(s->fragment_bytes == 0 && s->depth == 0);
    assert_int_equal(s->shared_memory, SIZE_MAX);
    assert_int_equal(s->cuda_aware, CHOICE_AUTO);
    assert_int_equal(s->simd, lane_set_best());
    assert_true(s->stall_warning == 60 && s->timeout == 1800);
    for (int row = 0; row < SETTINGS; row++)
        assert_int_equal(s->values[row].rank, BY_DEFAULT);
}

static void words_are_read_as_people_type_them(void **state)
{
    (void)state;
    assert_string_equal(with("HVD_CODEC", " Q4\r")->codec.name, "q4");
    assert_string_equal(with("HVD_CODEC", "\"bf16\"")->codec.name, "bf16");
    assert_int_equal(with("HVD_ALGORITHM", "Ring")->algorithm, HVD_ALGORITHM_RING);
    assert_int_equal(with("HVD_ALGORITHM", "tree")->algorithm, HVD_ALGORITHM_TREE);
    assert_int_equal(with("HVD_ALGORITHM", "DIRECT")->algorithm, HVD_ALGORITHM_DIRECT);
    assert_int_equal(with("HVD_ALGORITHM", "two-level")->algorithm, HVD_ALGORITHM_TWO_LEVEL);
    assert_int_equal(with("HVD_ALGORITHM", "TWO_LEVEL")->algorithm, HVD_ALGORITHM_TWO_LEVEL);
    assert_false(with("HVD_SELECTIVE", "0")->selective);
    assert_true(with("HVD_SELECTIVE", "True")->selective);
    assert_int_equal(with("HVD_NCCL", "no")->nccl, CHOICE_OFF);
    assert_int_equal(with("HVD_NCCL", "yes")->nccl, CHOICE_ON);
    assert_false(with("HVD_CUDA_IPC", "0")->cuda_ipc);
    assert_int_equal(with("HVD_CUDA_AWARE", "1")->cuda_aware, CHOICE_ON);
    assert_int_equal(with("HVD_CUDA_AWARE", "OFF")->cuda_aware, CHOICE_OFF);
    assert_int_equal(with("HVD_SIMD", "Scalar")->simd, LANES_SCALAR);
    assert_string_equal(with("HVD_NODE_MAP", "RANK")->node_map, "rank");
    assert_string_equal(with("HVD_NODE_MAP", "0, 00 ,12 3,")->node_map, "0,0,12,3");
}

static void quantities_are_read_as_people_type_them(void **state)
{
    (void)state;
    assert_int_equal(with("HVD_THRESHOLD", "0")->threshold, 0);
    assert_int_equal(with("HVD_THRESHOLD", "1.5 mb")->threshold, 3 << 19);
    assert_int_equal(with("HVD_THRESHOLD", "1e6")->threshold, 1000000);
    assert_int_equal(with("HVD_THRESHOLD", "99999999999999999999999T")->threshold, SIZE_MAX);
    assert_int_equal(with("HVD_FRAGMENT", "1024")->fragment_bytes, 1 << 10);
    assert_int_equal(with("HVD_FRAGMENT", ".5M")->fragment_bytes, 512 << 10);
    assert_int_equal(with("HVD_DEPTH", "32")->depth, 32);
    assert_int_equal(with("HVD_SHARED_MEMORY", "8 GiB")->shared_memory, UINT64_C(8) << 30);
    assert_int_equal(with("HVD_SHARED_MEMORY", "off")->shared_memory, 0);
    assert_int_equal(with("HVD_SHARED_MEMORY", "1")->shared_memory, SIZE_MAX);
    assert_true(with("HVD_STALL_WARNING", "0.25")->stall_warning == 0.25);
    assert_true(with("HVD_TIMEOUT", "2 min")->timeout == 120);
    assert_true(with("HVD_TIMEOUT", "never")->timeout == 0);
    assert_true(with("HVD_TIMEOUT", "1e-30")->timeout > 0);
    assert_true(with("HVD_LINK", "2.5gbit")->link.bytes_per_second == 2.5e9 / 8);
    assert_true(with("HVD_LINK", "10 Gb/s")->link.bytes_per_second == 10e9 / 8);
    assert_true(with("HVD_LINK", "10 GB/s")->link.bytes_per_second == 10e9);
    assert_true(with("HVD_LINK", "10gbit , 50 us")->link.seconds == 50e-6);
}

static void slurms_times_are_read(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        double seconds;
    } times[] = {{"00:30:00", 1800},     {"30:00", 1800},     {"90:05", 5405}, {"48:00:01", 172801},
                 {"1-12:00:07", 129607}, {"1-12:30", 131400}, {"2-0", 172800}, {" '0:45' ", 45},
                 {"00:00:00", 0},        {"UNLIMITED", 0},    {"INFINITE", 0}, {"30", 30}};
    for (size_t i = 0; i < sizeof times / sizeof *times; i++) {
        assert_true(with("HVD_TIMEOUT", times[i].text)->timeout == times[i].seconds);
        assert_true(with("HVD_STALL_WARNING", times[i].text)->stall_warning == times[i].seconds);
    }
    assert_true(with("HVD_TIMEOUT", "99999999999999999999999-0")->timeout > 1e10);
    static const char *const bad[] = {"30:",   ":30",   "1:2:3:4", "1-",
                                      "1-2-3", "1:2-3", "1.5:00",  "1:30h"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        assert_int_equal(read_one("HVD_TIMEOUT", bad[i]), HVD_ERR_ARGUMENT);
        assert_error_has("00:30:00");
    }
}

static void fortrans_exponents_are_read(void **state)
{
    (void)state;
    assert_int_equal(with("HVD_THRESHOLD", "1.0D6")->threshold, 1000000);
    assert_true(with("HVD_TIMEOUT", "1.5d2")->timeout == 150);
    assert_true(with("HVD_TIMEOUT", "25d-2 s")->timeout == 0.25);
    assert_true(with("HVD_LINK", "1d1gbit,5d-2ms")->link.bytes_per_second == 10e9 / 8);
    assert_true(loaded.link.seconds == 50e-6);
}

static void a_rate_is_bits_or_bytes_beyond_doubt(void **state)
{
    (void)state;
    static const char *const bits[] = {"8Gb/s", "8GBIT/S", "8gbps", "8 Gbps", "8g", "8GBE"};
    static const char *const bytes[] = {"1GB/s", "1 GBps", "1GB", "1000MB/s", "1e9 B/s"};
    static const char *const either[] = {"1GB/S", "1gb/s", "1gB/s", "1GBPS", "1gb", "1MB/S,50us"};
    for (size_t i = 0; i < sizeof bits / sizeof *bits; i++)
        assert_true(with("HVD_LINK", bits[i])->link.bytes_per_second == 1e9);
    for (size_t i = 0; i < sizeof bytes / sizeof *bytes; i++)
        assert_true(with("HVD_LINK", bytes[i])->link.bytes_per_second == 1e9);
    for (size_t i = 0; i < sizeof either / sizeof *either; i++) {
        assert_int_equal(read_one("HVD_LINK", either[i]), HVD_ERR_ARGUMENT);
        assert_error_has("could be bits or bytes");
    }
}

static void a_bad_value_is_named(void **state)
{
    (void)state;
    static const char *const bad[][8] = {
        {"HVD_CODEC", "q9", "zip"},
        {"HVD_ALGORITHM", "rin", "rings", "default"},
        {"HVD_SELECTIVE", "2", "auto", "on|1"},
        {"HVD_THRESHOLD", "-1", "K", "1,5M", "64 K B", "1e", "0x10"},
        {"HVD_LINK", "10", "25000", "0gbit"},
        {"HVD_LINK", "fast", "10gbit,50", "10gbit,", ",50us"},
        {"HVD_NODE_MAP", "0,,1", "0,-1", "a,b", "0.5", ","},
        {"HVD_FRAGMENT", "0", "1023", "524289"},
        {"HVD_DEPTH", "0", "33", "1.5", "4K", "4294967297"},
        {"HVD_SHARED_MEMORY", "lots"},
        {"HVD_CUDA_AWARE", "maybe"},
        {"HVD_SIMD", "cuda", "sse9"},
        {"HVD_TIMEOUT", "-5", "nan", "5 days", ".", "1d", "1d12h"},
    };
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        for (const char *const *text = &bad[i][1]; *text; text++) {
            if (read_one(bad[i][0], *text) != HVD_ERR_ARGUMENT)
                fail_msg("%s=%s was accepted", bad[i][0], *text);
            assert_error_has(bad[i][0]);
            assert_error_has(*text);
        }
    }
    for (lane_set set = LANES_SCALAR; set < LANE_SETS; set++)
        assert_int_equal(read_one("HVD_SIMD", lane_set_name(set)) == HVD_OK,
                         lane_set_runs_here(set));
}

static hvd_status meet(const char *name, const char *here, const char *there)
{
    with(name, here);
    return settings_adopt(&loaded, row_of(name), there, THERE);
}

static void an_unset_rank_takes_the_value_of_another(void **state)
{
    (void)state;
    assert_int_equal(meet("HVD_NODE_MAP", "", "0, 1"), HVD_OK);
    assert_string_equal(loaded.node_map, "0,1");
    assert_int_equal(loaded.values[row_of("HVD_NODE_MAP")].rank, THERE);
    for (int row = 0; row < SETTINGS; row++)
        assert_int_equal(setting_table[row].shared, row != row_of("HVD_SIMD") &&
                                                        row != row_of("HVD_THREADS") &&
                                                        row != row_of("HVD_LOG"));
}

static void a_list_of_codecs_is_split_where_a_codec_starts(void **state)
{
    (void)state;
    assert_int_equal(read_one("HVD_OBSERVE", "q8,q:nmse=1e-3,minmax:4,stochastic=1,bf16"), HVD_OK);
    assert_int_equal(loaded.observe.count, 4);
    assert_string_equal(loaded.observe.codecs[1].name, "q:nmse=0.001");
}

static void ranks_compare_values_not_spellings(void **state)
{
    (void)state;
    static const struct {
        const char *name, *here, *equal, *other;
    } cases[] = {
        {"HVD_CODEC", "q4", "Q4", "q8"},
        {"HVD_SELECTIVE", "1", "on", "off"},
        {"HVD_SHARED_MEMORY", "64M", "64 MiB", "67108865"},
        {"HVD_SHARED_MEMORY", "off", "0K", "unlimited"},
        {"HVD_LINK", "10gbit,50us", "1.25GB/s, 0.05ms", "10gbit,51us"},
        {"HVD_NODE_MAP", "0,0,1", "0, 0, 01", "0,1,1"},
        {"HVD_DEPTH", "auto", "AUTO", "4"},
        {"HVD_TIMEOUT", "1800", "0.5h", "1800.001"},
        {"HVD_TIMEOUT", "1800", "00:30:00", "30:01"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(meet(cases[i].name, cases[i].here, cases[i].equal), HVD_OK);
        assert_int_equal(meet(cases[i].name, cases[i].here, cases[i].other), HVD_ERR_MISMATCH);
        char expected[ERROR_TEXT];
        snprintf(expected, sizeof expected, "%s: \"%s\" on rank %d, \"%s\" on rank %d",
                 cases[i].name, cases[i].other, THERE, cases[i].here, HERE);
        assert_error_has(expected);
    }
}

static hvd_status borrow(const char *name, const char *text)
{
    assert_int_equal(setenv(name, text, 1), 0);
    hvd_status status = settings_borrow(HERE, &loaded);
    unsetenv(name);
    return status;
}

static void horovods_variables_fill_what_is_unset(void **state)
{
    (void)state;
    const settings *s = with("HVD_TIMEOUT", "");
    assert_int_equal(borrow("HOROVOD_STALL_CHECK_DISABLE", "0"), HVD_OK);
    assert_true(s->stall_warning == 60 && s->timeout == 1800 && !s->timeline);
    assert_int_equal(borrow("HOROVOD_STALL_CHECK_TIME_SECONDS", "15"), HVD_OK);
    assert_int_equal(borrow("HOROVOD_STALL_SHUTDOWN_TIME_SECONDS", "30"), HVD_OK);
    assert_int_equal(borrow("HOROVOD_TIMELINE", "Trace.json"), HVD_OK);
    assert_true(s->stall_warning == 15 && s->timeout == 30);
    assert_string_equal(s->timeline, "Trace.json");

    with("HVD_TIMEOUT", "7");
    assert_int_equal(borrow("HOROVOD_STALL_SHUTDOWN_TIME_SECONDS", "30"), HVD_OK);
    assert_int_equal(borrow("HOROVOD_STALL_CHECK_DISABLE", "1"), HVD_OK);
    assert_int_equal(borrow("HOROVOD_TIMELINE", "DYNAMIC"), HVD_OK);
    assert_true(s->stall_warning == 0 && s->timeout == 7 && !s->timeline);

    with("HVD_TIMEOUT", "");
    assert_int_equal(borrow("HOROVOD_STALL_CHECK_DISABLE", "maybe"), HVD_ERR_ARGUMENT);
    assert_error_has("HOROVOD_STALL_CHECK_DISABLE=\"maybe\"");
    assert_int_equal(borrow("HOROVOD_STALL_CHECK_TIME_SECONDS", "soon"), HVD_ERR_ARGUMENT);
    assert_error_has("HOROVOD_STALL_CHECK_TIME_SECONDS=\"soon\"");
}

static void the_nearest_name_is_suggested(void **state)
{
    (void)state;
    assert_string_equal(setting_nearest("HVD_ALGO"), "HVD_ALGORITHM");
    assert_string_equal(setting_nearest("HVD_TIMEUOT"), "HVD_TIMEOUT");
    assert_string_equal(setting_nearest("HVD_nodemap"), "HVD_NODE_MAP");
    assert_string_equal(setting_nearest("HVD_PIPELINE_DEPTH"), "HVD_DEPTH");
    for (int row = 0; row < SETTINGS; row++)
        assert_string_equal(setting_nearest(setting_table[row].name), setting_table[row].name);
}

static void the_docs_have_the_table(void **state)
{
    (void)state;
    char *table = NULL, *docs = NULL;
    size_t size = 0, room = 0;
    FILE *memory = open_memstream(&table, &size), *page = fopen("docs/settings.md", "re");
    assert_true(memory && page);
    fputc('\n', memory);
    setting_table_write(memory);
    fputc('\n', memory);
    fclose(memory);
    assert_true(getdelim(&docs, &room, '\0', page) > 0);
    fclose(page);
    if (!strstr(docs, table))
        fail_msg("replace the table in docs/settings.md with what `hvd info --settings` prints");
    free(table);
    free(docs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blank_means_default),
        cmocka_unit_test(words_are_read_as_people_type_them),
        cmocka_unit_test(quantities_are_read_as_people_type_them),
        cmocka_unit_test(slurms_times_are_read),
        cmocka_unit_test(fortrans_exponents_are_read),
        cmocka_unit_test(a_rate_is_bits_or_bytes_beyond_doubt),
        cmocka_unit_test(a_bad_value_is_named),
        cmocka_unit_test(an_unset_rank_takes_the_value_of_another),
        cmocka_unit_test(a_list_of_codecs_is_split_where_a_codec_starts),
        cmocka_unit_test(ranks_compare_values_not_spellings),
        cmocka_unit_test(horovods_variables_fill_what_is_unset),
        cmocka_unit_test(the_nearest_name_is_suggested),
        cmocka_unit_test(the_docs_have_the_table),
    };
    return cmocka_run_group_tests_name("settings", tests, NULL, NULL);
}
