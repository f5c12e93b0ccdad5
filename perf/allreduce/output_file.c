#include "output_file.h"

#include "../common/fail.h"
#include "../common/job.h"
#include "../common/types.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *file;
static json_t *document;

/* With this allocator Jansson never returns for lack of memory, so its results need no checks. */
static void *allocate_bytes(size_t bytes)
{
    return allocate(1, bytes);
}

/* JSON has no NaN or infinity, so those become null. */
static void set_number(json_t *object, const char *key, double value)
{
    bool is_whole = fabs(value) < 0x1p53 && value == trunc(value);
    json_t *number = is_whole ? json_integer((json_int_t)value) : json_real(value);
    json_object_set_new(object, key, number ? number : json_null());
}

/* Jansson takes only UTF-8, and an argument may be any bytes. Other text is read as Latin-1. */
static json_t *string_of(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    unsigned char *utf8 = allocate(strlen(text) + 1, 2), *end = utf8;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at >= 0x80)
            *end++ = 0xc0 | *at >> 6;
        *end++ = *at & (*at >= 0x80 ? 0xbf : 0xff);
    }
    string = json_string((const char *)utf8);
    free(utf8);
    return string;
}

static json_t *config_of(const options *given)
{
    json_t *config = json_object();
    set_number(config, "nthreads", 1);
    set_number(config, "ngpus", given->gpus);
    set_number(config, "nranks", hvd_size());
    set_number(config, "minimum_bytes", (double)given->min_bytes);
    set_number(config, "maximum_bytes", (double)given->max_bytes);
    if (given->step_factor > 1)
        set_number(config, "step_factor", given->step_factor);
    else
        set_number(config, "step_bytes", (double)given->step_bytes);
    set_number(config, "warmup_iters", given->warmups);
    set_number(config, "iterations", given->iterations);
    set_number(config, "aggregated_iterations", given->calls_per_iteration);
    set_number(config, "validation", given->checks);
    return config;
}

void output_file_open(const options *given, int argc, char **argv)
{
    if (!given->json || job_rank() != 0)
        return;
    if (!(file = fopen(given->json, "w")))
        fail("cannot write %s: %s", given->json, strerror(errno));
    json_set_alloc_funcs(allocate_bytes, free);
    json_t *arguments = json_array();
    for (int i = 0; i < argc; i++)
        json_array_append_new(arguments, string_of(argv[i]));
    document = json_pack("{s:s, s:o, s:o, s:[], s:[]}", "halved_version", HVD_VERSION, "args",
                         arguments, "config", config_of(given), "results", "comparisons");
}

/* Appends an object that describes the test to the named array, and returns that object. */
static json_t *add_item(const char *array, const call *test)
{
    json_t *item = json_object();
    set_number(item, "size", (double)(test->count * types[test->type].size));
    set_number(item, "count", (double)test->count);
    json_object_set_new(item, "type", json_string(types[test->type].name));
    json_object_set_new(item, "redop", json_string(shown_op(test)));
    json_object_set_new(item, "root", json_sprintf("%d", shown_root(test)));
    json_array_append_new(json_object_get(document, array), item);
    return item;
}

static json_t *half_of(const options *given, const row_half *measured)
{
    json_t *half = json_object();
    set_number(half, given->host_time ? "cpu_time" : "time", measured->microseconds);
    set_number(half, "alg_bw", measured->algorithm_bandwidth);
    set_number(half, "bus_bw", measured->bus_bandwidth);
    set_number(half, "nwrong", measured->wrong);
    if (given->each_iteration) {
        set_number(half, "i_min", measured->iterations.least);
        set_number(half, "i_max", measured->iterations.most);
        set_number(half, "i_p99", measured->iterations.p99);
        set_number(half, "i_cv", measured->iterations.variation);
    }
    return half;
}

void output_file_add_row(const options *given, const contender *who, const call *test,
                         const row *measured)
{
    if (!file)
        return;
    json_t *item = add_item("results", test);
    json_object_set_new(item, "out_of_place", half_of(given, &measured->out_of_place));
    json_object_set_new(item, "in_place", half_of(given, &measured->in_place));
    set_number(item, "actual_iterations", given->iterations);
    json_object_set_new(item, "experiment_name", string_of(who->name));
}

void output_file_add_standing(const call *test, const standing *result)
{
    if (!file)
        return;
    json_t *item = add_item("comparisons", test);
    json_object_set_new(item, "contender", string_of(result->name));
    set_number(item, "time", result->microseconds);
    set_number(item, "speedup", result->speedup);
    set_number(item, "wire_bytes", result->wire_bytes);
    set_number(item, "mean_wire_bytes", result->mean_wire_bytes);
    set_number(item, "nmse", result->nmse);
    set_number(item, "codec_time", result->codec_microseconds);
    set_number(item, "wait_time", result->wait_microseconds);
    set_number(item, "cpu_time", result->cpu_microseconds);
    json_object_set_new(item, "plan", string_of(result->plan));
}

static void add_verdict(const char *name, const char *key, double value, const char *okay)
{
    json_t *verdict = json_object();
    set_number(verdict, key, value);
    json_object_set_new(verdict, "okay", json_string(okay));
    json_object_set_new(document, name, verdict);
}

void output_file_close(const totals *sums)
{
    if (!file)
        return;
    const char *fast_enough = sums->is_too_slow ? "false" : "true";
    add_verdict("out_of_bounds", "count", sums->failed, sums->failed > 0 ? "false" : "true");
    add_verdict("average_bus_bandwidth", "bandwidth", sums->bus_bandwidth / sums->halves,
                sums->is_judged ? fast_enough : "unchecked");
    bool failed = json_dumpf(document, file, JSON_INDENT(2) | JSON_REAL_PRECISION(12)) != 0 ||
                  fputc('\n', file) == EOF;
    if (fclose(file) != 0 || failed)
        fail("cannot write the JSON file: %s", strerror(errno));
    json_decref(document);
}
