/* What a bad codec string is answered with, over all the codecs that there are. */
#include "compress/codec.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

/* Returns what the refusal suggests, which must be valid; its name is empty if there is nothing. */
__attribute__((format(printf, 1, 2))) static codec_choice suggested_for(const char *format, ...)
{
    char typed[256], why[512], suggestion[CODEC_NAME];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(typed, sizeof typed, format, arguments);
    va_end(arguments);

    codec_choice choice = {0};
    if (codec_parse(typed, &choice, why, sizeof why))
        fail_msg("\"%s\" was accepted", typed);
    const char *offer = strstr(why, "did you mean");
    if (offer) {
        assert_int_equal(sscanf(offer, "did you mean \"%95[^\"]", suggestion), 1);
        if (!codec_parse(suggestion, &choice, why, sizeof why))
            fail_msg("for \"%s\": %s", typed, why);
    }
    return choice;
}

static void a_slip_in_any_name_is_mended(void **state)
{
    (void)state;
    for (size_t i = 0; codec_at(i); i++) {
        const codec *c = codec_at(i);
        int length = (int)strlen(c->name);
        for (int at = 1; at <= length; at++) /* a letter struck twice */
            assert_ptr_equal(suggested_for("%.*s%s", at, c->name, c->name + at - 1).codec, c);
        if (length > 4) { /* "f16" and "pf16" are as near to bf16 as to fp16 */
            assert_ptr_equal(suggested_for("%c%s", c->name[0], c->name + 2).codec, c);
            assert_ptr_equal(
                suggested_for("%c%c%c%s", c->name[1], c->name[0], c->name[2], c->name + 3).codec,
                c);
        }
    }
}

static void check_mending(const codec *c, int key)
{
    const hvd_parameter *p = &c->parameters[key];
    assert_string_equal(suggested_for("%s,%s=1e999", c->name, p->key).name, "");
    if (p->kind == HVD_WORD || p->kind == HVD_LIST)
        return;
    assert_string_equal(suggested_for("%s,%s=%.17g", c->name, p->key, p->least - 1).name, "");
    assert_string_equal(suggested_for("%s,%s=%.17gx", c->name, p->key, p->most).name, "");
    codec_choice mended = suggested_for("%s,%s%c=%.17g", c->name, p->key, p->key[0], p->most);
    assert_true(mended.parameters.value[key] == p->most);
}

static void a_key_is_mended_but_never_its_number(void **state)
{
    (void)state;
    for (size_t i = 0; codec_at(i); i++) {
        const codec *c = codec_at(i);
        for (int key = 0; key < HVD_MOST_PARAMETERS && c->parameters[key].key; key++)
            check_mending(c, key);
        assert_ptr_equal(suggested_for("%s,colour=red", c->name).codec, c);
        assert_string_equal(suggested_for("%s,colour=3", c->name).name, "");
        assert_string_equal(suggested_for("%s,momentum=1", c->name).name, "");
    }
}

static void what_people_type_gets_the_nearest_form(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"q-4", "q4"},
        {"qq2.5", "q2.5"},
        {"bflaot16", "bf16"},
        {"int8", "q8"},
        {"INT4,feedback=1", "q4,feedback=1"},
        {"off,feedback=1", "none"},
        {"fp32,feedback=on", "fp32"},
        {"q4,feedbak=on", "q4,feedback=1"},
        {"q4,feedback", "q4,feedback=1"},
        {"none,feedback=1", "none"},
        {"abs=1e-3", "abs:0.001"},
        {"top-k:0.05", "topk:0.05"},
        {"top-k0.05", "topk:0.05"},
        {"topk", "topk:0.01"},
        {"topk:0.1,merge=onion", "topk:0.1,merge=union"},
        {"PowerSDG:2", "powersgd:2"},
        {"1bit", "onebit"},
        {"qsgd:8", "qsgd-mn:8"},
        {"qsgd_mn_ts:2/16", "qsgd-mn-ts:2/16"},
        {"qsgd-mn-ts-2/8", "qsgd-mn-ts:2/8"},
        {"abs:0,001", "abs:0.001"},
        {"q:nmse=0,01", "q:nmse=0.01"},
        {"q,momentum=0,5,nmse=2,5d-3", "q:nmse=0.0025,momentum=0.5"},
        {"abs:2,5d-3", "abs:0.0025"},
        {"q2,5,momentum=0,75", "q2.5,momentum=0.75"},
        {"q4,momentum0.75", "q4,momentum=0.75"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(suggested_for("%s", cases[i][0]).name, cases[i][1]);
}

static void a_name_far_from_all_gets_no_suggestion(void **state)
{
    (void)state;
    static const char *const cases[] = {"", "4", "zip", "zstd:3", "int3", "adam", "double"};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(suggested_for("%s", cases[i]).name, "");
}

static void no_suggestion_has_other_numbers(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "q9",           "topk:0",         "topk:5%",        "minmax:2.6", "abs:-1e-3",
        "abs:1e-400",   "abs:1d",         "abs:1 000",      "abs:1,000",  "grandk-mn:2,000",
        "abs,tol=1e-3", "abs:1,eps=2",    "abs,1e-3",       "powersdg8x", "qsgd-mn-ts:2/17",
        "qsgd-mn-ts:4", "qsgd-mn-ts:2,6", "q4,feedback=0.5"};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(suggested_for("%s", cases[i]).name, "");
}

static void fortrans_exponents_are_read(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"abs:1d-9", "abs:1e-09"},
                                           {"abs:1.D-9", "abs:1e-09"},
                                           {"q:nmse=2.5D-03", "q:nmse=0.0025"},
                                           {"q4.0d0,momentum=9d-1", "q4,momentum=0.9"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        codec_choice read;
        char why[512];
        if (!codec_parse(cases[i][0], &read, why, sizeof why))
            fail_msg("%s", why);
        assert_string_equal(read.name, cases[i][1]);
    }
}

static void a_list_is_not_split_inside_a_number(void **state)
{
    (void)state;
    assert_int_equal(codec_list_item("abs:0,001,q4"), strlen("abs:0,001"));
    assert_int_equal(codec_list_item("q4,momentum=0,9,q8"), strlen("q4,momentum=0,9"));
    assert_int_equal(codec_list_item("q4,q8"), strlen("q4"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slip_in_any_name_is_mended),
        cmocka_unit_test(a_key_is_mended_but_never_its_number),
        cmocka_unit_test(what_people_type_gets_the_nearest_form),
        cmocka_unit_test(a_name_far_from_all_gets_no_suggestion),
        cmocka_unit_test(no_suggestion_has_other_numbers),
        cmocka_unit_test(fortrans_exponents_are_read),
        cmocka_unit_test(a_list_is_not_split_inside_a_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
