/* The rounds of q:nmse=, which hold its result to the target.
 *
 * Encoders aim by their own errors, and cannot know how far the sum will cancel, or whether their
 * errors are alike. So each attempt is checked by sketches of its true error and the true sum. One
 * that misses is repeated from a copy of the data with a finer aim, and in the end exactly. */
#include "compress/items.h"
#include "compress/sketch.h"
#include "compress/tally.h"

#include <math.h>

/* Over three of the ratio's standard deviations from both the encoders' aim and the promised 1.25.
 */
#define ACCEPTED 1.08
/* A further attempt aims at this much of the target, since its error is harder to foresee. */
#define NEXT_AIM 0.7
#define FINEST_AIM 2e-7 /* the widest codes reach no further */

enum { ATTEMPTS = 3 };
enum { ACCEPT, REPEAT, GO_EXACT }; /* a report's `outcome` */

typedef enum task { OPEN, FOLD, JUDGE } task;

typedef struct target_job {
    task does;
    target_head *head;
    int nodes, attempt;
    double target;
    const double *buckets; /* of `chunks` chunks */
    size_t chunks;
    void *summed;
    bool doubles;
} target_job;

INLINE void fold(const target_job *job)
{
    EACH_ELEMENT (i, ALL_BUCKETS) {
        double sum = 0;
        for (size_t chunk = 0; chunk < job->chunks; chunk++)
            sum += job->buckets[chunk * ALL_BUCKETS + i];
        put(job->summed, i, job->doubles, sum);
    }
}

/* The squared error over the sum's energy. NaN if a bucket has overflowed. */
INLINE double measured_nmse(const target_job *job)
{
    double unit = DBL_MIN;
    for (unsigned i = 0; i < ALL_BUCKETS; i++) {
        double size = fabs(get(job->summed, i, job->doubles));
        unit = size > unit ? size : unit; /* gcc 12 for Arm crashes on fmax here */
    }
    double error = 0, energy = 0;
    for (unsigned i = 0; i < SKETCH_BUCKETS; i++) {
        double of_error = get(job->summed, OF_ERROR * SKETCH_BUCKETS + i, job->doubles) / unit;
        double of_sum = get(job->summed, OF_SUM * SKETCH_BUCKETS + i, job->doubles) / unit;
        error += of_error * of_error;
        energy += of_sum * of_sum;
    }
    return error == 0 && energy == 0 ? 0 : error / energy;
}

INLINE void judge(const target_job *job)
{
    double nmse = measured_nmse(job);
    codec_report report = {ACCEPT, nmse};
    if (!(nmse <= ACCEPTED * job->target)) {
        job->head->aim *= NEXT_AIM * job->target / nmse;
        bool repeats = job->attempt + 1 < ATTEMPTS && job->head->aim >= FINEST_AIM;
        report.outcome = repeats ? REPEAT : GO_EXACT;
        report.nmse = 0;
    }
    job->head->report = report;
}

INLINE void do_task(const target_job *job, size_t team)
{
    (void)team;
    if (job->does == FOLD) {
        fold(job);
    } else if (team_thread() == 0 && job->does == JUDGE) {
        judge(job);
    } else if (team_thread() == 0) {
        job->head->nodes = job->nodes;
        job->head->aim = job->target;
    }
}

EVERYWHERE size_t job_teams(const target_job *job)
{
    return job->head != NULL;
}

DEFINE_KERNEL(error_target, target_job, do_task, job_teams)

#ifdef TARGET_SCALAR

typedef int target_kernel(const target_job *job, void *stream);
DECLARE_KERNELS(target_kernel, error_target);
static target_kernel *const target_kernels[LANE_SETS] = KERNELS(error_target);

static span whole_blocks(const codec_call *call, int slice)
{
    span of = slice_span(call->cut, slice);
    return (span){of.first, of.count / BLOCK * BLOCK};
}

static char *held_slice(const codec_call *call, void *held, int slice)
{
    return (char *)held + slice_held_at(call->cut, slice) * element_size(call->wide);
}

/* Where things start in `work`, after the head and an even number of tallies, which aligns them. */
typedef struct workspace {
    size_t summed, buckets, copy, end;
    size_t chunks;
} workspace;

static workspace workspace_of(const codec_call *call)
{
    workspace w = {.summed =
                       sizeof(target_head) + (call->cut.count / BLOCK / 2 + 1) * 2 * sizeof(tally)};
    EACH_DRIVEN (slice, call->cut)
        w.chunks += sketch_chunks(whole_blocks(call, slice).count);
    w.buckets = w.summed + ALL_BUCKETS * sizeof(double);
    w.copy = w.buckets + w.chunks * ALL_BUCKETS * sizeof(double);
    w.end = w.copy + slices_held(call->cut) * element_size(call->wide);
    return w;
}

static codec_memory memory(const codec_call *call)
{
    return (codec_memory){.work = workspace_of(call).end};
}

static const char *declines(const codec_call *call)
{
    return call->cut.count < 2 * ALL_BUCKETS ? "no larger than the check of its error" : NULL;
}

static void scale_held(const codec_call *call, void *to, void *from, double factor)
{
    EACH_DRIVEN (slice, call->cut) {
        exact_job job = exact_job_for(whole_blocks(call, slice).count, HVD_SUM, call->wide,
                                      held_slice(call, to, slice));
        job.first = (operand){held_slice(call, from, slice), call->wide, factor};
        LAUNCH(call, exact_kernels, &job);
    }
}

static void run(const codec_call *call, workspace w, task does, int attempt)
{
    char *work = call->work;
    target_job job = {.does = does,
                      .head = call->work,
                      .nodes = call->nodes,
                      .attempt = attempt,
                      .target = call->parameters.value[0],
                      .buckets = (double *)(work + w.buckets),
                      .chunks = w.chunks,
                      .summed = work + w.summed,
                      .doubles = call->wide == HVD_FLOAT64};
    LAUNCH(call, target_kernels, &job);
}

/* Each node takes its share of the result off its terms, so that the nodes' sketches add up to the
 * error's. */
static codec_round round_of_sketches(const codec_call *call, workspace w, int attempt)
{
    char *work = call->work;
    sketch_job job = {.type = call->type,
                      .share = 1 / (call->scale * call->nodes),
                      .seed = (call->seed + (uint32_t)call->use) * ATTEMPTS + (uint32_t)attempt,
                      .buckets = (double *)(work + w.buckets)};
    EACH_DRIVEN (slice, call->cut) {
        span of = whole_blocks(call, slice);
        job.first = of.first, job.count = of.count;
        job.terms = held_slice(call, work + w.copy, slice);
        job.result = (char *)call->output + of.first * element_size(call->type);
        LAUNCH(call, sketch_kernels, &job);
        job.buckets += sketch_chunks(of.count) * ALL_BUCKETS;
    }
    run(call, w, FOLD, attempt);
    return (codec_round){ROUND_EXACT, work + w.summed, ALL_BUCKETS, call->wide, .op = HVD_SUM};
}

static codec_round round_of_codes(const codec_call *call, workspace w, int attempt)
{
    void *copy = (char *)call->work + w.copy;
    if (attempt == 0) {
        run(call, w, OPEN, attempt);
        scale_held(call, copy, call->residual, 1);
    } else {
        scale_held(call, call->residual, copy, 1);
    }
    return round_of_data(call, call->work);
}

/* It leaves nothing for feedback to send later. */
static codec_round round_without_codes(const codec_call *call, workspace w)
{
    if (call->parameters.feedback)
        scale_held(call, call->residual, call->residual, 0);
    codec_round round = round_of_data(call, NULL);
    round.kind = ROUND_UNCODED;
    round.data = (char *)call->work + w.copy;
    return round;
}

static bool next_round(const codec_call *call, int index, codec_round *out)
{
    enum { SUM, CHECK, REPORT, ROUNDS }; /* of one attempt */
    workspace w = workspace_of(call);
    int attempt = index / ROUNDS, round = index % ROUNDS;
    int outcome = attempt > 0 ? call->report.outcome : REPEAT;
    if (outcome == ACCEPT || (outcome == GO_EXACT && round > SUM))
        return false;
    if (round == SUM) {
        *out =
            outcome == GO_EXACT ? round_without_codes(call, w) : round_of_codes(call, w, attempt);
    } else if (round == CHECK) {
        *out = round_of_sketches(call, w, attempt);
    } else {
        run(call, w, JUDGE, attempt);
        *out = (codec_round){.kind = ROUND_REPORT, .data = &((target_head *)call->work)->report};
    }
    return true;
}

static void preload(const codec_call *call)
{
    LAUNCH(call, target_kernels, &(target_job){0});
    LAUNCH(call, sketch_kernels, &(sketch_job){0});
}

const codec_rounds rounds_to_target = {
    .memory = memory, .declines = declines, .round = next_round, .preload = preload};

#endif
