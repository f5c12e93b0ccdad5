/* Two ranks swap batches of messages. Each batch carries its sender's timings of the one before, so
 * both come to the same size for the next, and stop together, with no message in between. */
#include "src/tuner/probe.h"

#include "src/base/clock.h"
#include "src/base/progress.h"
#include "src/net/request_set.h"
#include "src/net/tags.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum {
    BATCHES = 24,
    FEWEST_BATCHES = 4,
    BATCHES_IN_TIME = 4,
    GROWTH = 4 /* a token bucket makes a slow link look fast at first */
};
#define LATENCY_SHARE 0.15

typedef struct timings {
    double message; /* seconds for each in the latest batch */
    double spent;   /* since the first, which opens the connection and empties any token bucket */
} timings;

typedef struct pair {
    waiter *waiter;
    int peer;
    char *outgoing, *incoming;
} pair;

/* For one message each way. */
typedef struct pace {
    double usual, least; /* seconds */
    double processor;
} pace;

static int by_value(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

double probe_quantile(double *values, int count, double share)
{
    qsort(values, (size_t)count, sizeof *values, by_value);
    return values[(int)ceil(share * (count - 1))];
}

/* MPI spins while it waits, so only the calls that get something done count as processor time.
 * Open MPI reports what one call has done in the next, so the call before counts too. */
static hvd_status swap(const pair *p, int count, size_t bytes, double *processor)
{
    request_set requests;
    request_set_open(&requests, 2 * count);
    net_comm comm = p->waiter->monitor->comm;
    waiter_begin(p->waiter);
    double began = processor_now();
    for (int i = 0; i < count; i++)
        TRY(request_set_receive(&requests, i, comm, p->incoming + i * bytes, bytes, p->peer,
                                TAG_PROBE));
    for (int i = 0; i < count; i++)
        TRY(request_set_send(&requests, count + i, comm, p->outgoing, bytes, p->peer, TAG_PROBE));
    *processor = processor_now() - began;

    double uncounted = 0;
    for (int left = 2 * count, done = 0; left > 0; left -= done) {
        began = processor_now();
        TRY(request_set_test(&requests, &done));
        double took = processor_now() - began;
        *processor += done > 0 ? uncounted + took : 0;
        uncounted = done > 0 ? 0 : took;
        if (done > 0) {
            waiter_begin(p->waiter);
        } else {
            TRY(waiter_check(p->waiter));
            sched_yield();
        }
    }
    return HVD_OK;
}

static hvd_status time_swaps(const pair *p, size_t bytes, int most, double seconds, pace *out)
{
    double took[BATCHES], worked[BATCHES], ended = seconds_now();
    timings mine = {0}, theirs;
    int batches = 0, count = most > 1 ? 2 : 1;
    for (bool more = true; more; batches++) {
        memcpy(p->outgoing, &mine, sizeof mine);
        TRY(swap(p, count, bytes, &worked[batches]));
        memcpy(&theirs, p->incoming, sizeof theirs);
        timings both = {fmax(mine.message, theirs.message), fmax(mine.spent, theirs.spent)};

        double began = ended;
        ended = seconds_now();
        mine.spent += batches > 0 ? ended - began : 0;
        mine.message = took[batches] = (ended - began) / count;
        worked[batches] /= count;

        if (batches > 0)
            count = (int)fmin(fmax(seconds / BATCHES_IN_TIME / both.message, 2),
                              fmin(GROWTH * count, most));
        more = batches + 1 < FEWEST_BATCHES || (batches + 1 < BATCHES && both.spent < seconds);
    }
    /* In pairs: a rank that waits long for one batch finds the next one there already. */
    out->least = INFINITY;
    for (int i = 2; i < batches; i++)
        out->least = fmin(out->least, (took[i - 1] + took[i]) / 2);
    out->usual = probe_quantile(took + 1, batches - 1, 0.5);
    out->processor = probe_quantile(worked + 1, batches - 1, 0.5);
    return HVD_OK;
}

hvd_status probe_link(waiter *w, int peer, double seconds, void *buffer, probed *out)
{
    pair p = {w, peer, buffer, (char *)buffer + LARGEST_EAGER};
    pace small, large;
    TRY(time_swaps(&p, sizeof(timings), 1, LATENCY_SHARE * seconds, &small));
    TRY(time_swaps(&p, LARGEST_EAGER, PROBE_MESSAGES, (1 - LATENCY_SHARE) * seconds, &large));
    /* Messages in a batch share some of the overhead, so taking off all of it could leave nothing.
     */
    double copying = fmax(large.processor - small.processor, large.processor / 2);
    out->peak = LARGEST_EAGER / fmin(large.least, large.usual);
    out->level = (cost_level){.latency = small.least,
                              .bandwidth = LARGEST_EAGER / large.usual,
                              .overhead = fmin(small.processor, small.least),
                              .processor = copying > 0 ? LARGEST_EAGER / copying : 0};
    return HVD_OK;
}
