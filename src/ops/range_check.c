#include "src/ops/range_check.h"

#include "compress/peak.h"
#include "src/ops/plan.h"
#include "src/ops/transfer.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* More than scales that cancel, or a sum of shares, can be off by rounding. */
#define ROUNDING 0x1p-20

/* The codec that may run, or NULL. A transfer chooses only once it has started, and an uneven one
 * does not know its size until then. */
static const codec *likely_codec(const operation *op)
{
    const request *r = &op->request;
    if (r->kind == CALL_ALLREDUCE)
        return op->call.plan.codec.codec;
    if (!r->codec.codec || codec_needs_allreduce(&r->codec))
        return NULL;
    request like = *r;
    like.count = request_is_uneven(r) ? SIZE_MAX / sizeof(double) : r->count;
    return plan_rules_out(op->services, &like) ? NULL : r->codec.codec;
}

static double largest_of(element kind)
{
    static const double largest[] = {[HVD_FLOAT32] = FLT_MAX,
                                     [HVD_FLOAT64] = DBL_MAX,
                                     [HVD_FLOAT16] = 65504,
                                     [HVD_BFLOAT16] = 0x1.fep127};
    return largest[kind];
}

/* From one rank's input to the result. */
static double gain_of(const operation *op)
{
    const reduction *what = &op->call.what;
    return fabs(what->prescale * what->postscale) / what->divisor;
}

/* Momentum builds up over calls, which only float16 has too little range for. */
static bool momentum_counts(const request *r)
{
    return r->type == HVD_FLOAT16 && r->codec.momentum != 0;
}

/* The input's, then the momentum's, with their peaks side by side at `peaks`. */
static peak_job peak_job_for(const operation *op, bool of_momentum, double *peaks)
{
    const request *r = &op->request;
    const store *momentum = &op->named->state.momentum;
    if (!of_momentum)
        return (peak_job){(void *)r->input, r->input ? r->count : 0, r->type, false, peaks};
    size_t count = momentum_counts(r) ? momentum->bytes / sizeof(float) : 0;
    return (peak_job){momentum->data, count, HVD_FLOAT32, false, peaks + PEAK_TEAMS};
}

/* Queues the work. On a GPU it also copies the peaks to `staged`. */
static void find_peaks(const operation *op, const executor *where, double *peaks, double *staged)
{
    for (int of_momentum = 0; of_momentum < 2; of_momentum++) {
        peak_job job = peak_job_for(op, of_momentum, peaks);
        if (job.count > 0)
            EXECUTOR_RUN(where, LOCAL_QUEUE, peak_kernels, &job);
        if (job.count > 0 && staged)
            executor_copy(where, LOCAL_QUEUE, staged + (job.peaks - peaks), job.peaks,
                          peak_teams(job.count) * sizeof(double));
    }
}

static double peak_found(peak_job job)
{
    double peak = 0;
    for (size_t team = 0; team < peak_teams(job.count); team++)
        peak = fmax(peak, job.peaks[team]);
    return peak;
}

/* Of the output's range, or of that in which the sum is made if that is more. */
static double share_of(const operation *op, double *peaks)
{
    const request *r = &op->request;
    double peak = peak_found(peak_job_for(op, false, peaks));
    if (op->range.scales)
        return peak;
    double decay = momentum_counts(r) ? r->codec.momentum : 0;
    double kept = decay * peak_found(peak_job_for(op, true, peaks)) *
                  fabs(op->named->state.momentum_carry * r->postscale) / op->call.what.divisor;
    double largest = largest_of(r->type);
    return fmax(peak / largest * gain_of(op) * (1 + decay) + kept / largest,
                peak / largest_of(element_wide(r->type, HVD_SUM)) * fabs(r->prescale));
}

/* With its few digits of headroom, float16 is always checked. */
static bool codec_shows_overflow(const request *r)
{
    const codec_extras *extras = extras_of(r->codec.codec);
    return r->type != HVD_FLOAT16 && !r->codec.parameters.feedback && extras->shows_overflow &&
           extras->shows_overflow(&r->codec.parameters);
}

/* Says whether it could. A GPU's input is read later, since its stream has not run yet. */
static bool read_on_host(operation *op)
{
    if (op->request.device != HOST_MEMORY)
        return false;
    double peaks[PEAK_ROOM];
    find_peaks(op, &op->services->transports->host.executor, peaks, NULL);
    op->range.share = share_of(op, peaks);
    op->range.stage = RANGE_READ;
    return true;
}

void range_check_prepare(operation *op)
{
    const request *r = &op->request;
    int ranks = op->services->layout->size;
    const codec *likely = likely_codec(op);
    if (extras_of(likely)->relative) {
        op->range = (range_check){.needed = true, .large = true, .scales = true};
        read_on_host(op);
    }
    if (!request_reduces(r) || !codec_recodes(likely))
        return;
    if (gain_of(op) * ranks <= 1 + ROUNDING && !momentum_counts(r)) {
        op->call.risk = SUM_MAY_OVERFLOW;
        return;
    }
    if (codec_shows_overflow(r)) {
        op->call.risk = RESULT_MAY_OVERFLOW;
        return;
    }
    op->range = (range_check){.needed = true, .large = true};
    if (read_on_host(op))
        op->range.large = op->range.share * ranks > 1 - ROUNDING;
}

static progress read_on_gpu(operation *op)
{
    const workspace *w = transports_workspace(op->services->transports, true);
    if (op->range.stage == RANGE_UNREAD) {
        find_peaks(op, &w->executor, w->peaks, w->staged_peaks);
        op->range.stage = RANGE_READING;
    }
    if (!executor_is_idle(&w->executor, LOCAL_QUEUE))
        return BLOCKED;
    op->range.share = share_of(op, w->staged_peaks);
    op->range.stage = RANGE_READ;
    return MOVED;
}

static size_t add_shares(void *argument, const void *lower, const void *higher, void *out)
{
    (void)argument;
    *(double *)out = *(const double *)lower + *(const double *)higher;
    return sizeof(double);
}

static size_t keep_larger(void *argument, const void *lower, const void *higher, void *out)
{
    (void)argument;
    *(double *)out = fmax(*(const double *)lower, *(const double *)higher);
    return sizeof(double);
}

progress range_check_progress(operation *op, exchange *e)
{
    if (op->range.stage < RANGE_READ)
        return read_on_gpu(op);
    if (op->call.copies) {
        op->call.peak = op->range.share;
        return DONE;
    }
    if (op->range.stage == RANGE_READ) {
        memcpy(e->record, &op->range.share, sizeof(double));
        exchange_start(e, sizeof(double), op->range.scales ? keep_larger : add_shares, NULL);
        op->range.stage = RANGE_ADDING;
    }
    if (exchange_progress(e) != DONE)
        return BLOCKED;
    if (op->range.scales) {
        op->call.peak = *(const double *)e->record;
        return DONE;
    }
    op->request.could_overflow = !(*(const double *)e->record <= 1);
    if (op->request.could_overflow && op->collective->replan)
        op->collective->replan(op);
    return DONE;
}
