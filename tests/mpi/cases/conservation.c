/* Feedback over a long run, for each kind of codec on each schedule. All are in flight together,
 * since one call at a time would mostly wait. Host memory, and two nodes or more; a third gives the
 * ring and the tree a middle hop. */
#include "tests/mpi/trial.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

enum { STEPS = 1000, COUNT = 13 * HVD_BLOCK + 5, SCHEDULES = ALGORITHMS - FIRST_SCHEDULE };

/* Re-encoded, sparse, shared scale and low rank. */
static const char *const kinds[] = {"onebit", "topk:0.05", "qsgd-mn:3,feedback=1", "powersgd:2"};
enum { ACCOUNTS = LENGTH(kinds) * SCHEDULES };

typedef struct account {
    char name[40];
    hvd_options options;
    hvd_handle handle;
    float output[COUNT];
    double got[COUNT];
    double turnover; /* all outputs' magnitudes */
} account;

static void sum_in_each(account *all, const float *input)
{
    CHECK_OK(hvd_group_start());
    for (account *a = all; a < all + ACCOUNTS; a++)
        CHECK_OK(hvd_allreduce_async(input, a->output, COUNT, HVD_FLOAT32, HVD_SUM, &a->options,
                                     &a->handle));
    CHECK_OK(hvd_group_end());
    for (account *a = all; a < all + ACCOUNTS; a++) {
        CHECK_OK(hvd_wait(a->handle));
        for (size_t i = 0; i < COUNT; i++) {
            a->got[i] += a->output[i];
            a->turnover += fabsf(a->output[i]);
        }
    }
}

/* Relative to the turnover. */
static double missing(const account *a, const double *sent)
{
    double sum = 0;
    for (size_t i = 0; i < COUNT; i++)
        sum += fabs(a->got[i] - sent[i]);
    return sum / a->turnover;
}

CASE(conservation, a_thousand_steps_lose_nothing)
{
    static account all[ACCOUNTS];
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < ACCOUNTS; i++) {
        account *a = &all[i];
        a->options = *HVD_OPTIONS(.codec = kinds[i / SCHEDULES], .name = a->name,
                                  .algorithm = FIRST_SCHEDULE + i % SCHEDULES);
        snprintf(a->name, sizeof a->name, "%s by %s", a->options.codec,
                 algorithm_names[a->options.algorithm]);
    }

    double sent[COUNT] = {0};
    for (trial t = {0}; t.seed < STEPS; t.seed++) {
        float input[COUNT];
        for (size_t i = 0; i < COUNT; i++)
            sent[i] += input[i] = (float)typical(&t, world.rank, i);
        sum_in_each(all, input);
    }
    MPI_Allreduce(MPI_IN_PLACE, sent, COUNT, MPI_DOUBLE, MPI_SUM, world.comm);

    double rounding = world.size * FLT_EPSILON;
    for (account *a = all; a < all + ACCOUNTS; a++) {
        check_context("%s", a->name);
        hvd_statistics stats = HVD_STATISTICS_INIT;
        CHECK_OK(hvd_stats_of(&a->options, &stats));
        CHECK_TEXT(stats.codec, a->options.codec);
        CHECK_TEXT(stats.algorithm, algorithm_names[a->options.algorithm]);
        CHECK(missing(a, sent) > 100 * rounding); /* so the residuals matter */
        a->options.codec = "none";
    }

    sum_in_each(all, (float[COUNT]){0}); /* fetches the residuals */
    for (account *a = all; a < all + ACCOUNTS; a++) {
        check_context("%s", a->name);
        CHECK_THAT(missing(a, sent) <= rounding, "%g of the turnover is lost", missing(a, sent));
    }
}
