/* The rounds in which the ranks agree on a peak, and on each element's scale. */
#include "compress/shared_scale.h"

enum { CHUNK_BLOCKS = 256, CHUNK = CHUNK_BLOCKS * BLOCK, WORK_ALIGN = 256 };

EVERYWHERE size_t chunks_of(size_t count)
{
    return (count + CHUNK - 1) / CHUNK;
}

/* ---- The peak ------------------------------------------------------------------------------ */

/* Thread 0 stores the largest of all threads' numbers. */
INLINE void team_store_largest(double *to, double mine)
{
    TEAM_SHARED double largest[TEAM_THREADS];
    unsigned me = team_thread();
    largest[me] = mine;
    for (unsigned half = TEAM_THREADS / 2; half > 0; half /= 2) {
        team_sync();
        if (me < half && largest[me + half] > largest[me])
            largest[me] = largest[me + half];
    }
    if (me == 0)
        *to = largest[0];
}

/* The largest finite magnitude among a thread's values; *faulty says if there are others. */
INLINE double peak_of_floats(const any_u32 *values, size_t first, size_t end, bool *faulty)
{
    int32_t peak = 0, worst = 0;
    EACH_IN_TEAM (i, first, end) {
        int32_t size = (int32_t)(values[i] & MAGNITUDE_BITS);
        int32_t finite = size & -(int32_t)(size < (int32_t)INFINITY_BITS);
        worst = size > worst ? size : worst;
        peak = finite > peak ? finite : peak;
    }
    *faulty = worst != peak;
    return float_of((uint32_t)peak);
}

INLINE double peak_of_doubles(const any_u64 *values, size_t first, size_t end, bool *faulty)
{
    int64_t peak = 0, faults = 0;
    EACH_IN_TEAM (i, first, end) {
        int64_t size = (int64_t)(values[i] << 1 >> 1);
        int64_t finite = size & -(int64_t)(size < DOUBLE_INFINITY_BITS);
        faults |= size ^ finite;
        peak = finite > peak ? finite : peak;
    }
    *faulty = faults != 0;
    return double_of((uint64_t)peak);
}

/* Finds a peak for each chunk. Screening finds infinity where it has cleared a value, or else 0. */
typedef struct survey_job {
    void *values;
    size_t count;
    bool doubles, screens;
    double *peaks;
} survey_job;

INLINE void clear_faults(const survey_job *job, size_t first, size_t end)
{
    any_double *doubles = (any_double *)job->values;
    any_float *singles = (any_float *)job->values;
    EACH_IN_TEAM (i, first, end) {
        if (job->doubles)
            doubles[i] = doubles[i] - doubles[i] == 0 ? doubles[i] : 0;
        else
            singles[i] = singles[i] - singles[i] == 0 ? singles[i] : 0;
    }
}

INLINE void survey_chunk(const survey_job *job, size_t index)
{
    size_t first = index * CHUNK;
    size_t end = job->count - first < CHUNK ? job->count : first + CHUNK;
    bool faulty = false;
    double peak = job->doubles ? peak_of_doubles((const any_u64 *)job->values, first, end, &faulty)
                               : peak_of_floats((const any_u32 *)job->values, first, end, &faulty);
    if (job->screens && faulty)
        clear_faults(job, first, end);
    if (job->screens)
        peak = faulty ? double_of(DOUBLE_INFINITY_BITS) : 0;
    team_store_largest(&job->peaks[index], peak);
}

EVERYWHERE size_t survey_teams(const survey_job *job)
{
    return chunks_of(job->count);
}

DEFINE_KERNEL(scale_survey, survey_job, survey_chunk, survey_teams)

/* Writes this rank's proposal for the agreement, with the largest of the chunks' peaks. */
typedef struct proposal_job {
    agreement terms, *to;
    const double *peaks;
    size_t count;
} proposal_job;

INLINE void propose(const proposal_job *job, size_t index)
{
    (void)index;
    double peak = 0;
    EACH_IN_TEAM (i, 0, job->count)
        peak = job->peaks[i] > peak ? job->peaks[i] : peak;
    if (team_thread() == 0)
        *job->to = job->terms;
    team_store_largest(&job->to->peak, peak);
}

EVERYWHERE size_t proposal_teams(const proposal_job *job)
{
    return job->to != NULL;
}

DEFINE_KERNEL(scale_proposal, proposal_job, propose, proposal_teams)

/* ---- The flags ----------------------------------------------------------------------------- */

typedef struct flag_job {
    const agreement *agreed;
    const void *values; /* NULL for a slice that this rank does not drive: it objects to nothing */
    bool doubles;
    size_t first_block, blocks;
} flag_job;

INLINE words flags_for(floats shares, uint32_t scales)
{
    words beyond_reach = w_splat(bits_of((float)coarsest_levels(scales)) + 1);
    words flags = w_splat(0);
    for (uint32_t flag = 1; (scales = without_coarsest(scales)) != 0; flag *= 2) {
        words size = f_magnitude(f_scale(shares, (float)coarsest_levels(scales)));
        flags = w_or(flags, w_mask(w_above(beyond_reach, size), flag));
    }
    return flags;
}

INLINE void flag_chunk(const flag_job *job, size_t index)
{
    const agreement a = *job->agreed;
    size_t first = index * CHUNK_BLOCKS;
    size_t end = job->blocks - first < CHUNK_BLOCKS ? job->blocks : first + CHUNK_BLOCKS;
    for (size_t b = first + team_warp(); b < end; b += TEAM_WARPS) {
        codes flags;
        EACH_ROW (r)
            flags.row[r] =
                job->values
                    ? flags_for(row_of_shares(job->values, b * ROWS + r, job->doubles, a.peak),
                                a.scales)
                    : w_splat((1U << a.finer_scales) - 1);
        codes_store(flags_of_block(&a, job->first_block + b), flags, a.finer_scales);
    }
}

EVERYWHERE size_t flag_teams(const flag_job *job)
{
    return chunks_of(job->blocks * BLOCK);
}

DEFINE_KERNEL(scale_flags, flag_job, flag_chunk, flag_teams)

/* ---- The rounds ---------------------------------------------------------------------------- */

#ifdef TARGET_SCALAR

typedef int survey_kernel(const survey_job *job, void *stream);
typedef int proposal_kernel(const proposal_job *job, void *stream);
typedef int flag_kernel(const flag_job *job, void *stream);
DECLARE_KERNELS(survey_kernel, scale_survey);
DECLARE_KERNELS(proposal_kernel, scale_proposal);
DECLARE_KERNELS(flag_kernel, scale_flags);
static survey_kernel *const survey_kernels[LANE_SETS] = KERNELS(scale_survey);
static proposal_kernel *const proposal_kernels[LANE_SETS] = KERNELS(scale_proposal);
static flag_kernel *const flag_kernels[LANE_SETS] = KERNELS(scale_flags);

static unsigned finer_scales(const summation *s)
{
    return (unsigned)__builtin_popcount(s->scales) - 1;
}

static size_t flag_bytes(const summation *s)
{
    return s->cut.count / BLOCK * UNIT * finer_scales(s);
}

static slicing whole_blocks(const summation *s)
{
    slicing cut = s->cut;
    cut.count -= cut.count % BLOCK;
    return cut;
}

static size_t chunks_driven(slicing cut)
{
    size_t chunks = 0;
    EACH_DRIVEN (slice, cut)
        chunks += chunks_of(slice_span(cut, slice).count);
    return chunks;
}

/* The work area holds the agreement, the flags and the chunks' peaks. */
size_t summation_work_bytes(const codec_call *call, const summation *s)
{
    size_t chunks = chunks_driven(s->cut) + (s->screens ? chunks_driven(call->cut) : 0);
    size_t bytes = WORK_ALIGN + flag_bytes(s) + chunks * sizeof(double);
    return (bytes / WORK_ALIGN + 1) * WORK_ALIGN; /* an empty list of peaks lies inside it too */
}

static uint8_t *flags_in(const codec_call *call)
{
    return (uint8_t *)call->work + WORK_ALIGN;
}

/* Returns the end of the peaks that it will have found. */
static double *survey(const codec_call *call, slicing cut, void *held, bool screens, double *peaks)
{
    EACH_DRIVEN (slice, cut) {
        survey_job job = {(char *)held + slice_held_at(cut, slice) * element_size(call->wide),
                          slice_span(cut, slice).count, call->wide == HVD_FLOAT64, screens, peaks};
        LAUNCH(call, survey_kernels, &job);
        peaks += survey_teams(&job);
    }
    return peaks;
}

static codec_round round_of_peak(const codec_call *call, const summation *s)
{
    double *peaks = (double *)(flags_in(call) + flag_bytes(s));
    double *end = survey(call, whole_blocks(s), s->values, false, peaks);
    if (s->screens)
        end = survey(call, call->cut, call->residual, true, end);
    proposal_job job = {
        {0, flags_in(call), s->scales, finer_scales(s)}, call->work, peaks, (size_t)(end - peaks)};
    LAUNCH(call, proposal_kernels, &job);
    return (codec_round){ROUND_EXACT, &job.to->peak, 1, HVD_FLOAT64, .op = HVD_MAX};
}

static codec_round round_of_flags(const codec_call *call, const summation *s)
{
    for (int slice = 0; slice < s->cut.slices; slice++) {
        span of = slice_span(s->cut, slice);
        flag_job job = {call->work, NULL, call->wide == HVD_FLOAT64, of.first / BLOCK,
                        of.count / BLOCK};
        if (slice % s->cut.local_size == s->cut.local_rank)
            job.values =
                (char *)s->values + slice_held_at(s->cut, slice) * element_size(call->wide);
        LAUNCH(call, flag_kernels, &job);
    }
    return (codec_round){ROUND_EXACT, flags_in(call), flag_bytes(s), HVD_UINT8, .op = OP_AND};
}

static codec_round round_of_codes(const codec_call *call, const summation *s)
{
    codec_round round = round_of_data(call, call->work);
    round.data = s->values;
    round.count = whole_blocks(s).count;
    round.output = s->output;
    return round;
}

bool summation_round(const codec_call *call, const summation *s, int index, codec_round *out)
{
    int last = finer_scales(s) > 0 ? 2 : 1;
    if (index > last)
        return false;
    if (index == 0)
        *out = round_of_peak(call, s);
    else
        *out = index < last ? round_of_flags(call, s) : round_of_codes(call, s);
    return true;
}

const char *summation_declines(const codec_call *call, uint32_t scales)
{
    return code_width(scales, call->nodes) > WIDEST_CODE ? "too many nodes for its bits" : NULL;
}

void summation_preload(const codec_call *call)
{
    LAUNCH(call, survey_kernels, &(survey_job){0});
    LAUNCH(call, proposal_kernels, &(proposal_job){0});
    LAUNCH(call, flag_kernels, &(flag_job){0});
}

#endif
