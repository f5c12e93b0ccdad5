#include "json.h"

#include "../common/fail.h"
#include "../common/job.h"
#include "../common/types.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct array {
    FILE *stream;
    bool has_items;
} array;

/* Rows go straight to the file. Standings come between them, so they wait in memory. */
static array rows, standings;
static char *standings_text;
static size_t standings_length;

static void put_string(FILE *to, const char *text)
{
    fputc('"', to);
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
            fprintf(to, "\\u%04x", (unsigned)*text);
        else
            fputc(*text, to);
    }
    fputc('"', to);
}

static void add_string(FILE *to, const char *key, const char *text)
{
    fprintf(to, ", \"%s\": ", key);
    put_string(to, text);
}

static void add_number(FILE *to, const char *key, double value)
{
    if (isfinite(value))
        fprintf(to, ", \"%s\": %.12g", key, value);
    else
        fprintf(to, ", \"%s\": null", key);
}

static FILE *open_item(array *in, const call *test)
{
    fprintf(in->stream, "%s\n  {\"size\": %zu, \"count\": %zu", in->has_items ? "," : "",
            test->count * types[test->type].size, test->count);
    add_string(in->stream, "type", types[test->type].name);
    add_string(in->stream, "redop", shown_op(test));
    in->has_items = true;
    return in->stream;
}

void json_start(const options *given, int argc, char **argv)
{
    if (!given->json || job_rank() != 0)
        return;
    FILE *to = rows.stream = fopen(given->json, "w");
    standings.stream = to ? open_memstream(&standings_text, &standings_length) : NULL;
    if (!standings.stream)
        fail("cannot write %s: %s", given->json, strerror(errno));

    fputs("{\"halved_version\": \"" HVD_VERSION "\",\n \"args\": [", to);
    for (int i = 0; i < argc; i++) {
        fputs(i ? ", " : "", to);
        put_string(to, argv[i]);
    }
    fputs("],\n \"config\": {\"nthreads\": 1", to);
    add_number(to, "ngpus", given->gpus);
    add_number(to, "nranks", hvd_size());
    add_number(to, "minimum_bytes", (double)given->min_bytes);
    add_number(to, "maximum_bytes", (double)given->max_bytes);
    if (given->step_factor > 1)
        add_number(to, "step_factor", given->step_factor);
    else
        add_number(to, "step_bytes", (double)given->step_bytes);
    add_number(to, "warmup_iters", given->warmups);
    add_number(to, "iterations", given->iterations);
    add_number(to, "aggregated_iterations", given->calls_per_iteration);
    add_number(to, "validation", given->checks);
    fputs("},\n \"results\": [", to);
}

static void add_half(FILE *to, const char *key, const row_half *half)
{
    fprintf(to, ", \"%s\": {\"time\": %.12g", key, half->microseconds);
    add_number(to, "alg_bw", half->algorithm_bandwidth);
    add_number(to, "bus_bw", half->bus_bandwidth);
    add_number(to, "nwrong", half->wrong);
    fputc('}', to);
}

void json_row(const options *given, const contender *who, const call *test, const row *measured)
{
    if (!rows.stream)
        return;
    FILE *to = open_item(&rows, test);
    fprintf(to, ", \"root\": \"%d\"", shown_root(test));
    add_half(to, "out_of_place", &measured->out_of_place);
    add_half(to, "in_place", &measured->in_place);
    add_number(to, "actual_iterations", given->iterations);
    add_string(to, "experiment_name", who->name);
    fputc('}', to);
}

void json_standing(const call *test, const standing *result)
{
    if (!rows.stream)
        return;
    FILE *to = open_item(&standings, test);
    add_string(to, "contender", result->name);
    add_number(to, "time", result->microseconds);
    add_number(to, "speedup", result->speedup);
    add_number(to, "wire_bytes", result->wire_bytes);
    add_number(to, "mean_wire_bytes", result->mean_wire_bytes);
    add_number(to, "nmse", result->nmse);
    add_number(to, "codec_time", result->codec_microseconds);
    add_number(to, "wait_time", result->wait_microseconds);
    add_number(to, "cpu_time", result->cpu_microseconds);
    add_string(to, "plan", result->plan);
    fputc('}', to);
}

void json_end(const totals *sums)
{
    if (!rows.stream)
        return;
    if (fclose(standings.stream) != 0)
        fail("no memory for the JSON file's comparisons");
    const char *fast_enough = sums->is_too_slow ? "false" : "true";
    fprintf(rows.stream,
            "],\n \"comparisons\": [%s],\n"
            " \"out_of_bounds\": {\"count\": %.0f, \"okay\": \"%s\"},\n"
            " \"average_bus_bandwidth\": {\"bandwidth\": %.12g, \"okay\": \"%s\"}}\n",
            standings_text, sums->failed, sums->failed > 0 ? "false" : "true",
            sums->bus_bandwidth / sums->halves, sums->is_judged ? fast_enough : "unchecked");
    free(standings_text);
    bool failed = ferror(rows.stream);
    if (fclose(rows.stream) != 0 || failed)
        fail("cannot write the JSON file: %s", strerror(errno));
}
