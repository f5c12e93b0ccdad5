#include "row.h"

#include "../common/fail.h"
#include "../common/job.h"
#include "../common/timing.h"
#include "../common/types.h"
#include "check.h"

#include <math.h>
#include <stdlib.h>

/* Not a number in any float type, and never a bool. */
enum { POISON = 0xff };

typedef struct series {
    const options *given;
    const contender *who;
    call each;
    const void *original; /* the input to restore before calls in place; else NULL */
    int64_t longest_run;  /* calls between restorings */
} series;

static size_t bytes_of(const call *test)
{
    return test->count * types[test->type].size;
}

/* In place each result is the next input, and floats grow. This many calls cannot overflow. */
static int64_t safe_calls(const data *source)
{
    if (!types[source->type].is_float)
        return INT64_MAX;
    if (source->op == HVD_PRODUCT)
        return 1;
    double growth = (source->op == HVD_SUM ? source->ranks : 1) *
                    (1 + over_ranks(halved_statistics().encodings, MPI_MAX));
    if (growth == 1 || source->peak == 0)
        return INT64_MAX;
    double headroom = log2(types[source->type].largest) - log2(source->peak);
    return (int64_t)fmax(1, headroom / log2(growth));
}

static void restore(const series *calls)
{
    if (calls->original)
        copy_now(calls->each.place, calls->each.output, calls->original, bytes_of(&calls->each));
}

/* This rank's seconds for the iterations, with the clock stopped while the input is restored.
 * Unless `samples` is NULL, each iteration's seconds are also added to its own. */
static double time_calls(const series *calls, int iterations, double *samples)
{
    int64_t each = calls->given->calls_per_iteration, count = iterations * each;
    double seconds = 0;
    for (int64_t done = 0; done < count;) {
        bool pauses = calls->given->blocking == BARRIER_AFTER_ITERATION;
        int64_t left = pauses ? each - done % each : count - done;
        int64_t end = done + (left < calls->longest_run ? left : calls->longest_run);
        restore(calls);
        double start = start_together(), latest = start;
        for (; done < end; done++) {
            calls->who->run(calls->who, &calls->each);
            if (calls->given->blocking == BARRIER_AFTER_CALL)
                MPI_Barrier(MPI_COMM_WORLD);
            if (samples) {
                double before = latest;
                latest = now();
                samples[done / each] += latest - before;
            }
        }
        seconds += now() - start;
    }
    return seconds;
}

static spread spread_over_ranks(const options *given, double *seconds)
{
    MPI_Allreduce(MPI_IN_PLACE, seconds, given->iterations, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    for (int i = 0; i < given->iterations; i++)
        seconds[i] *= 1e6 / given->calls_per_iteration;
    return spread_of(seconds + given->skipped, given->iterations - given->skipped);
}

static double average_over_ranks(double seconds, int how)
{
    switch (how) {
    case AVERAGE_RANK0: return over_job(job_rank() == 0 ? seconds : 0, MPI_SUM);
    case AVERAGE_MIN: return over_job(seconds, MPI_MIN);
    case AVERAGE_MAX: return over_job(seconds, MPI_MAX);
    default: return over_job(seconds, MPI_SUM) / job_size();
    }
}

/* Each rank has its group's count. */
static double in_all_groups(double wrong)
{
    return over_job(hvd_rank() == 0 ? wrong : 0, MPI_SUM);
}

static double count_wrong(const series *calls, const data *source)
{
    double wrong = calls->given->checks ? 0 : NAN;
    for (int i = 0; i < calls->given->checks; i++) {
        set_now(calls->each.place, calls->each.output, POISON, bytes_of(&calls->each));
        restore(calls);
        halved_forget(calls->who);
        calls->who->run(calls->who, &calls->each);
        wrong += check_result(source, calls->who, &calls->each).wrong;
    }
    return in_all_groups(wrong);
}

static double bus_factor(void)
{
    double others = (double)(hvd_size() - 1) / hvd_size();
    return timed == ALLREDUCE ? 2 * others : timed_has_root() ? 1 : others;
}

static row_half measure_half(const series *calls, const data *source)
{
    const options *given = calls->given;
    int64_t count = (int64_t)given->iterations * given->calls_per_iteration;
    double *samples =
        given->each_iteration ? allocate((size_t)given->iterations, sizeof *samples) : NULL;
    time_calls(calls, given->warmups, NULL);
    double mine = time_calls(calls, given->iterations, samples) / (double)count;
    double seconds = average_over_ranks(mine, given->average);
    spread iterations = samples ? spread_over_ranks(given, samples) : (spread){0};
    free(samples);
    double bandwidth = (double)bytes_of(&calls->each) / seconds * 1e-9;
    return (row_half){.microseconds = seconds * 1e6,
                      .algorithm_bandwidth = bandwidth,
                      .bus_bandwidth = bandwidth * bus_factor(),
                      .wrong = count_wrong(calls, source),
                      .iterations = iterations};
}

row measure_row(const options *given, const data *source, const contender *who, const call *test)
{
    row measured;
    series calls = {.given = given, .who = who, .each = *test, .longest_run = INT64_MAX};
    measured.out_of_place = measure_half(&calls, source);
    if (given->checks)
        measured.out_of_place.wrong += in_all_groups(count_lost(source, who, test));

    if (timed == ALLTOALL) { /* which has no form in place */
        measured.in_place = measured.out_of_place;
        measured.in_place.wrong = NAN;
        return measured;
    }
    calls.each.input = test->output;
    calls.original = test->input;
    /* State would grow with the values, and a sparse result is no input to time a codec on. */
    calls.longest_run = who->options.name ? 1 : safe_calls(source);
    MPI_Allreduce(MPI_IN_PLACE, &calls.longest_run, 1, MPI_INT64_T, MPI_MIN, MPI_COMM_WORLD);
    measured.in_place = measure_half(&calls, source);
    halved_forget(who);
    return measured;
}
