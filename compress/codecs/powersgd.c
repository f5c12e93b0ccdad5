/* PowerSGD: one step of subspace iteration on the summed matrix M, from the Q of the call before.
 *
 *     P = sum of M Q, orthonormalised;    Q = sum of M^T P;    result = P Q^T
 *
 * Both sums are exact rounds. A round of one word goes first, and tells all ranks M's peak. M Q is
 * made in the pass that finds the peak, and made again only if M turns out to need scaling. */
#include "compress/codec.h"
#include "compress/low_rank.h"

#include <math.h>

enum { CHUNK = 2048, DOT_TERMS = 512 };

typedef enum task { STIR, CLEAR, FIND_PEAK, FOLD, ORTHONORMALISE, REMEMBER } task;

typedef struct factor {
    float *values;
    size_t length;   /* of each vector */
    size_t partials; /* how many are folded into it */
} factor;

typedef struct powersgd_job {
    task does;
    size_t teams;
    matrix_pass m;
    factor made;  /* what the task works on */
    float *kept;  /* the Q of the call before, in unit vectors */
    size_t tiles; /* the most in a launch */
    uint32_t seed;
    float noise;
} powersgd_job;

#define EACH_IN_CHUNK(i, chunk, count)                  \
    INDEPENDENT EACH_IN_TEAM (i, (size_t)(chunk)*CHUNK, \
                              at_most(((size_t)(chunk) + 1) * CHUNK, count))

/* ---- Work on the factors ------------------------------------------------------------------- */

/* A little noise starts Q off, and keeps it from staying blind to any part of M: its exact zeros
 * would last for as long as M is block diagonal. */
INLINE void stir(const powersgd_job *job, unsigned chunk)
{
    EACH_IN_CHUNK (i, chunk, job->m.rank * job->m.columns)
        job->kept[i] += (float)(int32_t)random_bits(job->seed, (uint32_t)i, 0) * job->noise;
}

EVERYWHERE size_t partial_values(unsigned rank, factor f)
{
    return f.partials * rank * padded(f.length);
}

INLINE void clear(const powersgd_job *job, unsigned chunk)
{
    EACH_IN_CHUNK (i, chunk, partial_values(job->m.rank, job->made))
        job->m.partials[i] = 0;
    EACH_IN_CHUNK (i, chunk, job->tiles * LANES)
        job->m.peaks[i] = 0;
}

INLINE void find_peak(const powersgd_job *job)
{
    if (team_warp() != 0)
        return;
    words peaks = w_splat(0);
    for (size_t i = 0; i < job->tiles; i++)
        peaks = w_max(peaks, w_load(job->m.peaks + i * LANES));
    *job->m.peak = w_largest(peaks);
}

INLINE void fold(const powersgd_job *job, unsigned index)
{
    unsigned k = index % job->m.rank;
    unsigned chunk = index / job->m.rank;
    size_t length = job->made.length;
    float *sum = job->made.values + k * length;
    NOT_UNROLLED
    for (size_t n = 0; n < job->made.partials; n++) {
        const float *partial = job->m.partials + (n * job->m.rank + k) * padded(length);
        EACH_IN_CHUNK (i, chunk, length)
            sum[i] = n == 0 ? partial[i] : sum[i] + partial[i];
    }
}

/* In float64, where no square of a float overflows or vanishes. A thread meets the same elements
 * here as in EACH_ELEMENT, so it needs no barrier to read what it wrote there. */
INLINE double team_dot(const float *a, const float *b, size_t length)
{
    TEAM_SHARED double terms[DOT_TERMS];
    EACH_ELEMENT (t, DOT_TERMS)
        terms[t] = 0;
    for (size_t first = 0; first < length; first += DOT_TERMS)
        EACH_ELEMENT (t, at_most(DOT_TERMS, length - first))
            terms[t] += (double)a[first + t] * b[first + t];
    for (size_t half = DOT_TERMS / 2; half > 0; half /= 2) {
        team_sync();
        EACH_ELEMENT (t, half)
            terms[t] += terms[t + half];
    }
    team_sync();
    double sum = terms[0];
    team_sync();
    return sum;
}

/* Takes from vector k its parts along those before it, and returns the energy that is left. */
INLINE double project_out(factor f, unsigned k)
{
    float *v = f.values + k * f.length;
    for (const float *earlier = f.values; earlier < v; earlier += f.length) {
        float along = (float)team_dot(v, earlier, f.length);
        EACH_ELEMENT (i, f.length)
            v[i] -= along * earlier[i];
    }
    return team_dot(v, v, f.length);
}

/* Gram-Schmidt, twice over. A vector that the second time still shrinks much was only the rounding
 * error of the first, and becomes zero; so does one that is down among the denormals. */
INLINE void orthonormalise(factor f, unsigned rank)
{
    for (unsigned k = 0; k < rank; k++) {
        double once = project_out(f, k);
        double twice = project_out(f, k);
        bool independent = twice > once / 4 && twice > 0x1p-220;
        double unit = independent ? 1 / sqrt(twice) : 0;
        float *v = f.values + k * f.length;
        EACH_ELEMENT (i, f.length)
            v[i] = (float)(v[i] * unit);
    }
}

/* A vector that has found nothing stays what it was. */
INLINE void remember(const powersgd_job *job, unsigned k)
{
    size_t length = job->m.columns;
    const float *v = job->m.q + k * length;
    double energy = team_dot(v, v, length);
    if (!matrix_is_finite(&job->m) || energy == 0)
        return;
    double unit = 1 / sqrt(energy);
    EACH_ELEMENT (i, length)
        job->kept[k * length + i] = (float)(v[i] * unit);
}

INLINE void do_task(const powersgd_job *job, size_t team)
{
    const matrix_pass *m = &job->m;
    unsigned index = (unsigned)team;
    if (is_needless(m))
        return;
    switch (job->does) {
    case STIR: stir(job, index); break;
    case CLEAR: clear(job, index); break;
    case FIND_PEAK: find_peak(job); break;
    case FOLD: fold(job, index); break;
    case ORTHONORMALISE: orthonormalise(job->made, m->rank); break;
    case REMEMBER: remember(job, index); break;
    }
}

EVERYWHERE size_t job_teams(const powersgd_job *job)
{
    return job->teams;
}

DEFINE_KERNEL(powersgd_task, powersgd_job, do_task, job_teams)
DEFINE_KERNEL(powersgd_times_q, matrix_pass, times_q, pass_tiles)
DEFINE_KERNEL(powersgd_times_p, matrix_pass, times_p, pass_tiles)
DEFINE_KERNEL(powersgd_expand, matrix_pass, expand, pass_tiles)

#ifdef TARGET_SCALAR

typedef int task_kernel(const powersgd_job *job, void *stream);
typedef int pass_kernel(const matrix_pass *m, void *stream);
DECLARE_KERNELS(task_kernel, powersgd_task);
DECLARE_KERNELS(pass_kernel, powersgd_times_q);
DECLARE_KERNELS(pass_kernel, powersgd_times_p);
DECLARE_KERNELS(pass_kernel, powersgd_expand);
static task_kernel *const task_kernels[LANE_SETS] = KERNELS(powersgd_task);
static pass_kernel *const times_q_kernels[LANE_SETS] = KERNELS(powersgd_times_q);
static pass_kernel *const times_p_kernels[LANE_SETS] = KERNELS(powersgd_times_p);
static pass_kernel *const expand_kernels[LANE_SETS] = KERNELS(powersgd_expand);

/* ---- Shape and memory ---------------------------------------------------------------------- */

enum { TILE_VALUES = 64 * STRIP, BAND_PER_VECTOR = 16, WORK_ALIGN = 256 };

/* Without a shape the last row may be short, and counts as padded with zeros. */
static matrix_pass shape_of(const codec_call *call)
{
    size_t count = call->cut.count;
    size_t columns = call->rows ? count / call->rows : (size_t)ceil(sqrt((double)count));
    unsigned rank = (unsigned)call->parameters.value[0];
    /* Bands are high enough that the partial Qs take a small part of M's memory. */
    size_t band = TILE_VALUES / at_most(STRIP, columns);
    size_t least = (size_t)BAND_PER_VECTOR * rank;
    bool narrows = call->wide == HVD_FLOAT32 && isnormal((float)call->scale);
    return (matrix_pass){.rows = runs_of(columns, count),
                         .columns = columns,
                         .band = band > least ? band : least,
                         .rank = rank,
                         .doubles = call->wide == HVD_FLOAT64,
                         .type = call->type,
                         .scale = narrows ? (float)call->scale : call->scale,
                         .share = 1.0 / call->nodes,
                         .half_room =
                             (float)fmin(float_largest(HVD_FLOAT16) / fabs(call->scale), FLT_MAX)};
}

static const char *declines(const codec_call *call)
{
    matrix_pass m = shape_of(call);
    size_t factors = m.rank * (m.rows + m.columns) * sizeof(float);
    size_t matrix = call->cut.count * at_most(sizeof(float), element_size(call->type));
    return factors < matrix ? NULL : "its factors would be no smaller";
}

typedef struct workspace {
    powersgd_job job; /* with all that the tasks have in common */
    factor p, q;
    size_t bytes;
} workspace;

static void *take(const codec_call *call, workspace *w, size_t count)
{
    void *taken = call->work ? (char *)call->work + w->bytes : NULL;
    w->bytes += runs_of(WORK_ALIGN, count * sizeof(float)) * WORK_ALIGN;
    return taken;
}

static workspace workspace_of(const codec_call *call)
{
    workspace w = {.job = {.m = shape_of(call), .kept = call->kept}};
    matrix_pass *m = &w.job.m;
    size_t slice_rows = runs_of(m->columns, span_longest_share(call->cut.count, call->cut.slices));
    w.p = (factor){take(call, &w, m->rank * m->rows), m->rows, runs_of(STRIP, m->columns)};
    w.q = (factor){take(call, &w, m->rank * m->columns + LANES), m->columns,
                   runs_of(m->band, slice_rows)};
    w.job.tiles = w.p.partials * w.q.partials;
    size_t for_p = partial_values(m->rank, w.p);
    size_t for_q = partial_values(m->rank, w.q);
    m->partials = take(call, &w, for_p > for_q ? for_p : for_q);
    m->peaks = take(call, &w, w.job.tiles * LANES);
    m->peak = take(call, &w, 1);
    m->p = w.p.values;
    m->q = w.q.values;
    return w;
}

static codec_memory memory(const codec_call *call)
{
    workspace w = workspace_of(call);
    return (codec_memory){w.bytes, (w.job.m.rank * w.q.length + LANES) * sizeof(float)};
}

/* ---- Rounds -------------------------------------------------------------------------------- */

static void run(const codec_call *call, powersgd_job job, task does, size_t teams)
{
    job.does = does;
    job.teams = teams;
    LAUNCH(call, task_kernels, &job);
}

/* A span is up to three rectangles: the end of a row, whole rows, and the start of a row. */
static void run_over(const codec_call *call, pass_kernel *const *kernels, matrix_pass m, span s,
                     char *held)
{
    for (size_t done = 0; done < s.count; done += m.area.rows * m.area.columns) {
        size_t first = s.first + done;
        size_t column = first % m.columns;
        size_t columns = at_most(m.columns - column, s.count - done);
        size_t rows = columns == m.columns ? (s.count - done) / columns : 1;
        m.area = (rectangle){first / m.columns, rows, column, columns};
        m.held = held ? held + done * element_size(call->wide) : NULL;
        m.output = (char *)call->output + first * element_size(call->type);
        LAUNCH(call, kernels, &m);
    }
}

static char *held_slice(const codec_call *call, int slice)
{
    return (char *)call->residual + slice_held_at(call->cut, slice) * element_size(call->wide);
}

/* Leaves in `made` this rank's term of a product. */
static void multiply(const codec_call *call, pass_kernel *const *product, powersgd_job job,
                     factor made)
{
    job.made = made;
    size_t partials = partial_values(job.m.rank, made);
    size_t peaks = job.tiles * LANES;
    run(call, job, CLEAR, runs_of(CHUNK, partials > peaks ? partials : peaks));
    EACH_DRIVEN (slice, call->cut)
        run_over(call, product, job.m, slice_span(call->cut, slice), held_slice(call, slice));
    run(call, job, FOLD, job.m.rank * runs_of(CHUNK, made.length));
}

static void expand_all(const codec_call *call, matrix_pass m)
{
    size_t done = 0;
    EACH_DRIVEN (slice, call->cut) {
        span own = slice_span(call->cut, slice);
        run_over(call, expand_kernels, m, (span){done, own.first - done}, NULL);
        run_over(call, expand_kernels, m, own,
                 call->parameters.feedback ? held_slice(call, slice) : NULL);
        done = own.first + own.count;
    }
    run_over(call, expand_kernels, m, (span){done, call->cut.count - done}, NULL);
}

static codec_round sum_of(factor f, unsigned rank)
{
    return (codec_round){ROUND_EXACT, f.values, rank * f.length, HVD_FLOAT32, .op = HVD_SUM};
}

static bool next_round(const codec_call *call, int index, codec_round *out)
{
    workspace w = workspace_of(call);
    powersgd_job job = w.job;
    unsigned rank = job.m.rank;
    switch (index) {
    case 0:
        job.seed = scramble(call->seed + scramble((uint32_t)call->use));
        job.noise = (float)(0x1p-16 / sqrt((double)w.q.length) / 0x1p31);
        run(call, job, STIR, runs_of(CHUNK, rank * w.q.length));
        job.m.q = job.kept;
        multiply(call, times_q_kernels, job, w.p);
        run(call, job, FIND_PEAK, 1);
        *out = (codec_round){ROUND_EXACT, job.m.peak, 1, HVD_UINT32, .op = HVD_MAX};
        return true;
    case 1:
        job.m.q = job.kept;
        job.m.again = true;
        multiply(call, times_q_kernels, job, w.p);
        *out = sum_of(w.p, rank);
        return true;
    case 2:
        job.made = w.p;
        run(call, job, ORTHONORMALISE, 1);
        multiply(call, times_p_kernels, job, w.q);
        *out = sum_of(w.q, rank);
        return true;
    default:
        run(call, job, REMEMBER, rank);
        expand_all(call, job.m);
        return false;
    }
}

static void preload(const codec_call *call)
{
    matrix_pass empty = {.band = 1};
    LAUNCH(call, task_kernels, &(powersgd_job){0});
    LAUNCH(call, times_q_kernels, &empty);
    LAUNCH(call, times_p_kernels, &empty);
    LAUNCH(call, expand_kernels, &empty);
}

static const codec_rounds rounds = {.memory = memory,
                                    .declines = declines,
                                    .round = next_round,
                                    .preload = preload,
                                    .keeps = true,
                                    .covers_tail = true};
static const codec_extras extras = {.rounds = &rounds};

const codec codec_powersgd = {
    .name = "powersgd",
    .summary = "two thin factors of the tensor as a matrix, refined from call to call",
    .parameters = {{.key = "rank",
                    .help = "of the result",
                    .kind = HVD_WHOLE_NUMBER,
                    .least = 1,
                    .most = 256,
                    .usual = 4,
                    .required = true}},
    .feedback = true,
    .extras = &extras,
};

#endif
