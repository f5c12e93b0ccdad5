#include "report.h"

#include "../common/fail.h"
#include "../common/job.h"
#include "../common/types.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define MIB 1048576.0

static void report_ranks(const memory *place, int group)
{
    enum { LINE = 512 };
    char host[65] = "", line[LINE] = "";
    gethostname(host, sizeof host - 1);
    snprintf(line, sizeof line, "#  Rank %2d Group %2d Pid %6d on %10s %s", job_rank(), group,
             (int)getpid(), host, place->description);
    char(*lines)[LINE] = allocate((size_t)job_size(), LINE);
    MPI_Gather(line, LINE, MPI_CHAR, lines, LINE, MPI_CHAR, 0, MPI_COMM_WORLD);
    say("# Using devices\n");
    for (int rank = 0; rank < job_size(); rank++)
        say("%s\n", lines[rank]);
    free(lines);
}

static void report_columns(const options *given)
{
    enum { SPREAD_WIDTH = 36 };
    const char *const lines[][14] = {{"size", "count", "type", "redop", "root",
                                      given->host_time ? "cputime" : "time", "algbw", "busbw",
                                      "#wrong", "i_min", "i_max", "i_p99", "i_cv%", "timestamp"},
                                     {"(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)",
                                      "", "(us)", "(us)", "(us)", "(%)", ""}};
    say("#\n#%74s%*s\n", "out-of-place", 31 + SPREAD_WIDTH * given->each_iteration, "in-place");
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        const char *const *word = lines[i];
        say("# %10s  %12s  %8s  %6s  %6s", word[0], word[1], word[2], word[3], word[4]);
        for (int half = 0; half < 2; half++) {
            say("  %7s  %6s  %6s  %6s", word[5], word[6], word[7], word[8]);
            if (given->each_iteration)
                say("  %7s  %7s  %7s  %7s", word[9], word[10], word[11], word[12]);
        }
        say("%*s\n", given->timestamps ? 21 : 0, given->timestamps ? word[13] : "");
    }
}

void report_start(const options *given, const memory *place, int group)
{
    bool by_factor = given->step_factor > 1;
    say("# Collective test starting: %s\n", timed_names.program);
    say("# nThread 1 nGpus %d minBytes %zu maxBytes %zu step: %zu(%s) warmup iters: %d iters: %d "
        "agg iters: %d validation: %d graph: 0\n",
        given->gpus, given->min_bytes, given->max_bytes,
        by_factor ? (size_t)given->step_factor : given->step_bytes, by_factor ? "factor" : "bytes",
        given->warmups, given->iterations, given->calls_per_iteration, given->checks);
    say("# Data: %s\n#\n", given->input ? given->input : "generated");
    report_ranks(place, group);
    report_columns(given);
}

/* A column with as many of two decimals as suit the value, or `absent` for NaN. */
static void say_number(int width, int max_decimals, double value, const char *absent)
{
    int fitting = value < 100 ? 2 : value < 10000 ? 1 : 0;
    if (isnan(value))
        say("  %*s", width, absent);
    else
        say("  %*.*f", width, fitting < max_decimals ? fitting : max_decimals, value);
}

static void say_half(const options *given, const row_half *half)
{
    say_number(7, 2, half->microseconds, "");
    say("  %6.2f  %6.2f", half->algorithm_bandwidth, half->bus_bandwidth);
    say_number(6, 0, half->wrong, "N/A");
    if (!given->each_iteration)
        return;
    say_number(7, 2, half->iterations.least, "");
    say_number(7, 2, half->iterations.most, "");
    say_number(7, 2, half->iterations.p99, "");
    say_number(7, 2, half->iterations.variation, "");
}

static void say_timestamp(void)
{
    char text[32] = "";
    time_t seconds = time(NULL);
    struct tm local;
    if (localtime_r(&seconds, &local))
        strftime(text, sizeof text, "%F %T", &local);
    say("  %s", text);
}

void report_row(const options *given, const call *test, const row *measured)
{
    const element_type *type = &types[test->type];
    say("%12zu  %12zu  %8s  %6s  %6d", test->count * type->size, test->count, type->name,
        shown_op(test), shown_root(test));
    say_half(given, &measured->out_of_place);
    say_half(given, &measured->in_place);
    if (given->timestamps)
        say_timestamp();
    say("\n");
}

void report_race_heading(const options *given, const call *test)
{
    say("#\n# Comparison, %s %s, out of place: medians of %d iterations, each the largest over "
        "ranks\n",
        types[test->type].name, shown_op(test), given->iterations);
    say("#  %10s  %-14s  %9s  %8s  %10s  %8s  %9s  %9s  %9s  %s\n", "size (B)", "contender",
        "time (us)", "speed-up", "wire (B)", "NMSE", "codec(us)", "wait (us)", "CPU (us)", "plan");
}

void report_standing(const call *test, const standing *result)
{
    say("#> %10zu  %-14s", test->count * types[test->type].size, result->name);
    say_number(9, 2, result->microseconds, "-");
    say_number(8, 2, result->speedup, "-");
    say_number(10, 0, result->wire_bytes, "-");
    if (isnan(result->nmse))
        say("  %8s", "-");
    else
        say("  %8.2e", result->nmse);
    say_number(9, 2, result->codec_microseconds, "-");
    say_number(9, 2, result->wait_microseconds, "-");
    say_number(9, 2, result->cpu_microseconds, "-");
    say("  %s\n", result->plan);
}

void report_end(const totals *sums, size_t host_buffer_bytes)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    hvd_statistics used = halved_statistics();
    double beyond = over_job((double)usage.ru_maxrss * 1024 - (double)host_buffer_bytes, MPI_MAX);
    double scratch = over_job((double)used.scratch_bytes, MPI_MAX);
    double device = over_job((double)used.device_bytes, MPI_MAX);
    say("#\n# Calls to Halved      : %llu\n", (unsigned long long)used.calls);
    say("# Halved's scratch     : %.1f MiB on the host, %.1f MiB on the GPU\n", scratch / MIB,
        device / MIB);
    say("# Peak resident memory : %.1f MiB beyond the two buffers, MPI's included\n", beyond / MIB);
    say("# Out of bounds values : %.0f %s\n", sums->failed, sums->failed > 0 ? "FAILED" : "OK");
    const char *speed = sums->is_too_slow ? " FAILED" : " OK";
    say("# Avg bus bandwidth    : %g%s\n", sums->bus_bandwidth / sums->halves,
        sums->is_judged ? speed : "");
    say("#\n# Collective test concluded: %s\n", timed_names.program);
}
