/* The rounds in which the ranks agree on a peak, and on each element's scale. */
#include "compress/shared_scale.h"

#include "compress/peak.h"
#include "compress/team.h"

enum { CHUNK_BLOCKS = 256, CHUNK = CHUNK_BLOCKS * BLOCK, WORK_ALIGN = 256 };

EVERYWHERE size_t chunks_of(size_t count)
{
    return (count + CHUNK - 1) / CHUNK;
}

/* ---- The peak ------------------------------------------------------------------------------ */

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

typedef int proposal_kernel(const proposal_job *job, void *stream);
typedef int flag_kernel(const flag_job *job, void *stream);
DECLARE_KERNELS(proposal_kernel, scale_proposal);
DECLARE_KERNELS(flag_kernel, scale_flags);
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
        chunks += peak_teams(slice_span(cut, slice).count);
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
        peak_job job = {(char *)held + slice_held_at(cut, slice) * element_size(call->wide),
                        slice_span(cut, slice).count, call->wide, screens, peaks};
        LAUNCH(call, peak_kernels, &job);
        peaks += peak_teams(job.count);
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
    LAUNCH(call, proposal_kernels, &(proposal_job){0});
    LAUNCH(call, flag_kernels, &(flag_job){0});
}

#endif
