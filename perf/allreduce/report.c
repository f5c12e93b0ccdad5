#include "report.h"

#include "../common/fail.h"
#include "../common/job.h"
#include "../common/types.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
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

void report_start(const options *given, const memory *place, int group)
{
    static const char columns[] =
        "# %10s  %12s  %8s  %6s  %6s  %7s  %6s  %6s  %6s  %7s  %6s  %6s  %6s\n";
    bool by_factor = given->step_factor > 1;
    say("# Collective test starting: %s\n", timed_names.program);
    say("# nThread 1 nGpus %d minBytes %zu maxBytes %zu step: %zu(%s) warmup iters: %d iters: %d "
        "agg iters: %d validation: %d graph: 0\n",
        given->gpus, given->min_bytes, given->max_bytes,
        by_factor ? (size_t)given->step_factor : given->step_bytes, by_factor ? "factor" : "bytes",
        given->warmups, given->iterations, given->calls_per_iteration, given->checks);
    say("# Data: %s\n#\n", given->input ? given->input : "generated");
    report_ranks(place, group);
    say("#\n#%74s%31s\n", "out-of-place", "in-place");
    say(columns, "size", "count", "type", "redop", "root", "time", "algbw", "busbw", "#wrong",
        "time", "algbw", "busbw", "#wrong");
    say(columns, "(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", "", "(us)", "(GB/s)",
        "(GB/s)", "");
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

static void say_half(const row_half *half)
{
    say_number(7, 2, half->microseconds, "");
    say("  %6.2f  %6.2f", half->algorithm_bandwidth, half->bus_bandwidth);
    say_number(6, 0, half->wrong, "N/A");
}

void report_row(const call *test, const row *measured)
{
    const element_type *type = &types[test->type];
    say("%12zu  %12zu  %8s  %6s  %6d", test->count * type->size, test->count, type->name,
        shown_op(test), shown_root(test));
    say_half(&measured->out_of_place);
    say_half(&measured->in_place);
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
