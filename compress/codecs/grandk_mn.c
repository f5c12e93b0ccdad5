/* grandk-mn and grandk-mn-ts: qsgd-mn on K positions, which all ranks pick alike.
 *
 * A name's calls take turns of K through one order of all positions. That order interleaves the
 * slices evenly, and shuffles each. So a slice's picks are with the rank that drives it, which
 * gathers them into the same slice of a short tensor. Its sum is scattered over zeros. */
#include "compress/shared_scale.h"

enum { PICK_CHUNK = 2048, BLANK_CHUNK = 1 << 15, SHUFFLE_ROUNDS = 3 };

INLINE uint64_t get_bits(const void *from, size_t i, size_t size)
{
    if (size == 8)
        return ((const any_u64 *)from)[i];
    return size == 4 ? ((const any_u32 *)from)[i] : ((const any_u16 *)from)[i];
}

INLINE void put_bits(void *to, size_t i, size_t size, uint64_t bits)
{
    if (size == 8)
        ((any_u64 *)to)[i] = bits;
    else if (size == 4)
        ((any_u32 *)to)[i] = (uint32_t)bits;
    else
        ((any_u16 *)to)[i] = (uint16_t)bits;
}

INLINE bool is_faulty(const agreement *a)
{
    return a->peak > DBL_MAX;
}

/* ---- Picking ------------------------------------------------------------------------------- */

/* One slice's picks. They are the places start, start + 1, ... of its order, which wraps round. */
typedef struct pick_job {
    size_t length, start, picks;
    size_t room; /* in the short tensor; zeros fill it up */
    uint32_t seed, slice;
    uint64_t *positions;
    void *residual, *picked; /* NULL if there is nothing to move between them */
    size_t wide_size;

    const agreement *agreed;
    const void *sums;
    void *output;
    size_t size;
} pick_job;

/* Permutes the numbers of `bits` bits, and repeats that until it is back within the length. */
INLINE uint64_t shuffle(uint64_t x, size_t length, unsigned bits, const uint32_t *keys)
{
    do {
        UNROLLED
        for (unsigned round = 0; round < SHUFFLE_ROUNDS; round++) {
            x = (x + keys[round]) * 0x9e3779b97f4a7c15U & (((uint64_t)1 << bits) - 1);
            x ^= x >> (bits + 1) / 2;
        }
    } while (x >= length);
    return x;
}

INLINE size_t chunk_end(size_t first, size_t chunk, size_t count)
{
    return first + chunk < count ? first + chunk : count;
}

/* Two loops, so that a CPU overlaps the second one's cache misses. */
INLINE void gather_chunk(const pick_job *job, size_t index)
{
    size_t first = index * PICK_CHUNK;
    unsigned bits = 1;
    while (((size_t)1 << bits) < job->length)
        bits++;
    uint32_t keys[SHUFFLE_ROUNDS];
    UNROLLED
    for (unsigned round = 0; round < SHUFFLE_ROUNDS; round++)
        keys[round] = random_bits(job->seed, job->slice, round);

    EACH_IN_TEAM (i, first, chunk_end(first, PICK_CHUNK, job->picks)) {
        size_t place = job->start + i;
        place -= place < job->length ? 0 : job->length;
        job->positions[i] = shuffle(place, job->length, bits, keys);
    }
    if (!job->residual)
        return;
    EACH_IN_TEAM (i, first, chunk_end(first, PICK_CHUNK, job->room))
        put_bits(job->picked, i, job->wide_size,
                 i < job->picks ? get_bits(job->residual, job->positions[i], job->wide_size) : 0);
}

/* After a fault nothing comes out, so nothing leaves the residual. */
INLINE void scatter_chunk(const pick_job *job, size_t index)
{
    if (is_faulty(job->agreed))
        return;
    size_t first = index * PICK_CHUNK;
    EACH_IN_TEAM (i, first, chunk_end(first, PICK_CHUNK, job->picks)) {
        size_t position = job->positions[i];
        put_bits(job->output, position, job->size, get_bits(job->sums, i, job->size));
        if (job->residual)
            put_bits(job->residual, position, job->wide_size,
                     get_bits(job->picked, i, job->wide_size));
    }
}

EVERYWHERE size_t pick_teams(const pick_job *job)
{
    return (job->room + PICK_CHUNK - 1) / PICK_CHUNK;
}

DEFINE_KERNEL(grandk_gather, pick_job, gather_chunk, pick_teams)
DEFINE_KERNEL(grandk_scatter, pick_job, scatter_chunk, pick_teams)

/* Fills the output with zeros, or with NaNs if any position had a fault, picked or not. */
typedef struct blank_job {
    const agreement *agreed;
    void *output;
    size_t count;
    hvd_type type;
} blank_job;

INLINE uint64_t nan_bits(hvd_type type)
{
    float nan = float_of(NAN_BITS);
    if (float_size(type) == 2)
        return type == HVD_FLOAT16 ? half_of(nan) : bfloat_of(nan);
    return type == HVD_FLOAT32 ? NAN_BITS : bits_of_double(canonical_double(nan));
}

INLINE void blank_chunk(const blank_job *job, size_t index)
{
    uint64_t bits = is_faulty(job->agreed) ? nan_bits(job->type) : 0;
    size_t first = index * BLANK_CHUNK, end = chunk_end(first, BLANK_CHUNK, job->count);
    size_t size = float_size(job->type);
    void *output = job->output;
    EACH_IN_TEAM (i, first, end)
        put_bits(output, i, size, bits);
}

EVERYWHERE size_t blank_teams(const blank_job *job)
{
    return (job->count + BLANK_CHUNK - 1) / BLANK_CHUNK;
}

DEFINE_KERNEL(grandk_blank, blank_job, blank_chunk, blank_teams)

/* ---- The codecs ---------------------------------------------------------------------------- */

#ifdef TARGET_SCALAR

typedef int pick_kernel(const pick_job *job, void *stream);
typedef int blank_kernel(const blank_job *job, void *stream);
DECLARE_KERNELS(pick_kernel, grandk_gather);
DECLARE_KERNELS(pick_kernel, grandk_scatter);
DECLARE_KERNELS(blank_kernel, grandk_blank);
static pick_kernel *const gather_kernels[LANE_SETS] = KERNELS(grandk_gather);
static pick_kernel *const scatter_kernels[LANE_SETS] = KERNELS(grandk_scatter);
static blank_kernel *const blank_kernels[LANE_SETS] = KERNELS(grandk_blank);

static size_t picks_of(const codec_call *call)
{
    size_t wanted = (size_t)call->parameters.value[0];
    return wanted < call->cut.count ? wanted : call->cut.count;
}

/* How many of the order's first `places` lie in a slice. Each slice in turn takes its proportion,
 * rounded down, of those that the slices before it have left. */
static size_t places_in(slicing cut, int slice, size_t places)
{
    size_t taken = 0;
    for (int at = 0; at <= slice; at++) {
        span of = slice_span(cut, at);
        places -= taken;
        taken = of.count ? (size_t)((__uint128_t)places * of.count / (cut.count - of.first)) : 0;
    }
    return taken;
}

/* A slice of the short tensor. Each of those roundings can move one pick. */
static size_t room_of(const codec_call *call)
{
    slicing cut = call->cut;
    size_t longest = span_longest_share(cut.count, cut.slices);
    size_t most = (size_t)(((__uint128_t)picks_of(call) * longest - 1) / cut.count) + cut.slices;
    return ((most < longest ? most : longest) + BLOCK - 1) / BLOCK * BLOCK;
}

/* The short tensor's summation, and where its arrays start in `work`. */
typedef struct workspace {
    summation sum;
    size_t positions, picked, sums, end;
} workspace;

static workspace workspace_for(const codec_call *call, uint32_t scales)
{
    workspace w = {.sum = {scales, call->cut, .screens = true}};
    size_t count = w.sum.cut.count = room_of(call) * (size_t)call->cut.slices;
    w.positions = summation_work_bytes(call, &w.sum);
    w.picked = w.positions + count * sizeof(uint64_t);
    w.sums = w.picked + slices_held(w.sum.cut) * element_size(call->wide);
    w.end = w.sums + count * element_size(call->type);
    return w;
}

static void launch_picks(const codec_call *call, const workspace *w, pick_kernel *const *kernels,
                         bool moves_residual)
{
    slicing cut = call->cut;
    size_t before = (size_t)((__uint128_t)call->use * picks_of(call) % cut.count);
    size_t size = element_size(call->type), wide_size = element_size(call->wide);
    char *work = call->work;
    for (int slice = 0; slice < cut.slices; slice++) {
        span of = slice_span(cut, slice), to = slice_span(w->sum.cut, slice);
        size_t start = places_in(cut, slice, before);
        pick_job job = {.length = of.count,
                        .start = start,
                        .picks = places_in(cut, slice, before + picks_of(call)) - start,
                        .room = to.count,
                        .seed = call->seed,
                        .slice = (uint32_t)slice,
                        .positions = (uint64_t *)(work + w->positions) + to.first,
                        .wide_size = wide_size,
                        .agreed = call->work,
                        .sums = work + w->sums + to.first * size,
                        .output = of.count ? (char *)call->output + of.first * size : NULL,
                        .size = size};
        if (moves_residual && slice % cut.local_size == cut.local_rank) {
            job.residual = (char *)call->residual + slice_held_at(cut, slice) * wide_size;
            job.picked = work + w->picked + slice_held_at(w->sum.cut, slice) * wide_size;
        }
        LAUNCH(call, kernels, &job);
    }
}

static codec_memory memory_for(const codec_call *call, uint32_t scales)
{
    return (codec_memory){.work = workspace_for(call, scales).end};
}

static bool round_for(const codec_call *call, uint32_t scales, int index, codec_round *out)
{
    workspace w = workspace_for(call, scales);
    w.sum.values = (char *)call->work + w.picked;
    w.sum.output = (char *)call->work + w.sums;
    if (index == 0)
        launch_picks(call, &w, gather_kernels, true);
    if (summation_round(call, &w.sum, index, out))
        return true;
    blank_job blank = {call->work, call->output, call->cut.count, call->type};
    LAUNCH(call, blank_kernels, &blank);
    launch_picks(call, &w, scatter_kernels, call->parameters.feedback);
    return false;
}

static void preload(const codec_call *call)
{
    summation_preload(call);
    LAUNCH(call, gather_kernels, &(pick_job){0});
    LAUNCH(call, scatter_kernels, &(pick_job){0});
    LAUNCH(call, blank_kernels, &(blank_job){0});
}

DEFINE_SCALES(one, 1U << (unsigned)parameters->value[1], .preload = preload, .covers_tail = true);
DEFINE_SCALES(several, (uint32_t)parameters->value[1], .preload = preload, .covers_tail = true);

const hvd_codec codec_grandk_mn = {
    .name = "grandk-mn",
    .summary = "qsgd-mn on K positions, all of them in turn",
    .parameters = {{"k", "positions a call", HVD_WHOLE_NUMBER, 1, 1e12, 10000, .required = true},
                   {"bits", "bits of a magnitude", HVD_WHOLE_NUMBER, 1, FINEST_SCALE, .usual = 4}},
    .feedback = true,
    .group_bytes = one_group_bytes,
    .kernels = KERNELS(code_sum),
    .extras = &one_extras,
};

const hvd_codec codec_grandk_mn_ts = {
    .name = "grandk-mn-ts",
    .summary = "qsgd-mn-ts on K positions, all of them in turn",
    .parameters = {{"k", "positions a call", HVD_WHOLE_NUMBER, 1, 1e12, 10000, .required = true},
                   {"bits", "bits of each scale", HVD_LIST, 1, FINEST_SCALE,
                    .usual = 1 << 4 | 1 << 8}},
    .feedback = true,
    .group_bytes = several_group_bytes,
    .kernels = KERNELS(code_sum),
    .extras = &several_extras,
};

#endif
