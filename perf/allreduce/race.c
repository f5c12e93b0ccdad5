#include "race.h"

#include "../common/fail.h"
#include "../common/job.h"
#include "../common/timing.h"
#include "check.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TIME, WIRE, CODEC, WAIT, CPU, FIGURES };

/* A sample of each figure for each contender and iteration. */
typedef struct samples {
    double *values;
    size_t iterations;
} samples;

static double *series_of(const samples *taken, int who, int figure)
{
    return taken->values + ((size_t)who * FIGURES + (size_t)figure) * taken->iterations;
}

static void take_turn(const contender *who, const call *test, int calls, double figures[FIGURES])
{
    hvd_statistics before = halved_statistics();
    double start = start_together(), used = cpu_seconds();
    for (int i = 0; i < calls; i++)
        who->run(who, test);
    figures[TIME] = (now() - start) * 1e6 / calls;
    figures[CPU] = (cpu_seconds() - used) * 1e6 / calls;
    hvd_statistics after = halved_statistics();
    figures[WIRE] = (double)(after.wire_bytes - before.wire_bytes) / calls;
    figures[CODEC] = (after.codec_seconds - before.codec_seconds) * 1e6 / calls;
    figures[WAIT] = (after.wait_seconds - before.wait_seconds) * 1e6 / calls;
}

static double mean_of_all(const double *series, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += series[i];
    return over_ranks(sum, MPI_SUM) / count / hvd_size();
}

static void describe_plan(const call *test, char *words, size_t room)
{
    hvd_statistics plan = halved_statistics();
    char coding[160], route[32] = "";
    if (plan.bypassed)
        snprintf(coding, sizeof coding, "bypassed (%s)", plan.bypassed);
    else if (plan.encodings > 0)
        snprintf(coding, sizeof coding, "%s encoded %dx%s%s", plan.codec, plan.encodings,
                 plan.refined ? " as " : "", plan.refined ? plan.refined : "");
    else
        snprintf(coding, sizeof coding, "%s", strcmp(plan.codec, "none") ? plan.codec : "exact");
    if (test->place->on_gpu)
        snprintf(route, sizeof route, ", route: %s", plan.route);
    snprintf(words, room, "%s, %s, %d x %llu B in flight, node link: %s%s", plan.algorithm, coding,
             plan.depth, (unsigned long long)plan.fragment_bytes, plan.node_link, route);
}

/* What can only be learnt while the contender's call is the latest. */
static void inspect(const options *given, const data *source, const contender *who,
                    const call *test, standing *out)
{
    if (who->is_halved)
        describe_plan(test, out->plan, sizeof out->plan);
    else
        snprintf(out->plan, sizeof out->plan, "%s%s", who->how,
                 who->sums_for_average && test->op == HVD_AVERAGE ? ", the sum only" : "");
    if (given->checks > 0) {
        /* Checking must not take a core from a rank whose clock is still running. */
        MPI_Barrier(MPI_COMM_WORLD);
        if (who->options.name) {
            halved_forget(who);
            who->run(who, test);
        }
        out->nmse = check_result(source, who, test).nmse;
    }
}

void race(const options *given, const data *source, const contender *contenders, int count,
          const call *test, standing *standings)
{
    int iterations = given->iterations;
    samples taken = {allocate((size_t)count * FIGURES * (size_t)iterations, sizeof(double)),
                     (size_t)iterations};
    for (int who = 0; who < count; who++)
        standings[who] =
            (standing){contenders[who].name, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, ""};

    bool *runs = allocate((size_t)count, sizeof *runs);
    for (int who = 0; who < count; who++)
        runs[who] = on_all_ranks(!contenders[who].cannot(test));

    for (int iteration = -given->warmups; iteration < iterations; iteration++) {
        for (int who = 0; who < count; who++) {
            if (!runs[who])
                continue;
            double figures[FIGURES];
            take_turn(&contenders[who], test, given->calls_per_iteration, figures);
            for (int figure = 0; iteration >= 0 && figure < FIGURES; figure++)
                series_of(&taken, who, figure)[iteration] = figures[figure];
            if (iteration == iterations - 1)
                inspect(given, source, &contenders[who], test, &standings[who]);
        }
    }

    for (int who = 0; who < count; who++) {
        standing *out = &standings[who];
        halved_forget(&contenders[who]);
        const char *obstacle = contenders[who].cannot(test);
        if (!runs[who]) {
            snprintf(out->plan, sizeof out->plan, "not run: %s",
                     obstacle ? obstacle : "another group cannot");
            continue;
        }
        out->microseconds = median_of_slowest(series_of(&taken, who, TIME), iterations);
        out->cpu_microseconds = median_of_slowest(series_of(&taken, who, CPU), iterations);
        out->speedup = standings[0].microseconds / out->microseconds;
        if (contenders[who].is_halved) {
            out->mean_wire_bytes = mean_of_all(series_of(&taken, who, WIRE), iterations);
            out->wire_bytes = median_of_slowest(series_of(&taken, who, WIRE), iterations);
            out->codec_microseconds = median_of_slowest(series_of(&taken, who, CODEC), iterations);
            out->wait_microseconds = median_of_slowest(series_of(&taken, who, WAIT), iterations);
        }
    }
    free(runs);
    free(taken.values);
}
