/* The host's part in the sparse codecs: sizes the samples, lays out `work` and launches. */
#include "compress/ranking.h"
#include "compress/select.h"

#include <math.h>

enum {
    FEWEST_SAMPLED = 1024, /* values; a shorter slice is searched whole */
    USUAL_SAMPLE = 16384,
    MARGIN_SIGMAS = 4,
    /* An estimate is within 1 / sqrt(this) of the share. */
    ESTIMATE_HITS = 512,
    /* Beyond one value in so many, drawing a sample costs more than an exact selection. */
    DENSEST_SAMPLE = 8
};

/* A job with its sizes, and no buffers yet. */
static select_job job_for(size_t count, selector by)
{
    double n = (double)count;
    select_job job = {.count = (uint32_t)count, .wanted = (uint32_t)fmax(1, round(by.share * n))};
    double samples = round(ESTIMATE_HITS * n / job.wanted);
    if (by.estimates && samples * DENSEST_SAMPLE <= n) {
        job.estimates = true;
        job.samples = (uint32_t)samples;
        job.high_rank = ESTIMATE_HITS;
    } else if (count >= FEWEST_SAMPLED) {
        job.samples = (uint32_t)fmax(fmin(n / 32, USUAL_SAMPLE), n / 512);
        double hits = job.samples * (job.wanted / n);
        double margin = MARGIN_SIGMAS * (sqrt(hits) + 1);
        job.high_rank = (uint32_t)fmax(0, hits - margin);
        job.low_rank = (uint32_t)ceil(hits + margin);
        /* Twice what is expected. */
        job.room = (uint32_t)fmin(n, 2 * n * (job.low_rank - job.high_rank) / job.samples);
    }
    return job;
}

static span whole_blocks(span of)
{
    return (span){of.first, of.count / BLOCK * BLOCK};
}

/* The start of `work`. After it come marks, keys, and how far each slice has filled its share. */
typedef struct work_head {
    selection shared;
    sieve found;
} work_head;

typedef struct work_sizes {
    size_t blocks, keys, slices;
} work_sizes;

/* The slices take turns, and so share the keys. */
static work_sizes work_sizes_for(const codec_call *call, selector by)
{
    work_sizes sizes = {slices_held(call->cut) / BLOCK, 0, 0};
    EACH_DRIVEN (slice, call->cut) {
        select_job job = job_for(whole_blocks(slice_span(call->cut, slice)).count, by);
        size_t keys = job.samples > job.room ? job.samples : job.room;
        sizes.keys = keys > sizes.keys ? keys : sizes.keys;
        sizes.slices++;
    }
    return sizes;
}

codec_memory sparse_memory(const codec_call *call, selector by)
{
    work_sizes sizes = work_sizes_for(call, by);
    return (codec_memory){.work = sizeof(work_head) + sizes.blocks * sizeof(block_marks) +
                                  sizes.keys * sizeof(uint64_t) + sizes.slices * sizeof(float)};
}

const char *sparse_declines(const codec_call *call)
{
    bool fits = span_longest_share(call->cut.count, call->cut.slices) <= UINT32_MAX;
    return fits ? NULL : "too many values to rank";
}

bool sparse_round(const codec_call *call, selector by, int index, codec_round *out)
{
    if (index > 0)
        return false;
    work_sizes sizes = work_sizes_for(call, by);
    work_head *head = call->work;
    block_marks *marks = (block_marks *)(head + 1);
    uint64_t *keys = (uint64_t *)(marks + sizes.blocks);
    selection shared = {.residual = call->residual,
                        .marks = marks,
                        .filled = (float *)(keys + sizes.keys),
                        .slice_blocks = slice_held_at(call->cut, call->cut.local_size) / BLOCK,
                        .ticket = random_bits(call->seed, (uint32_t)call->use, 0),
                        .masks_momentum = by.masks_momentum};

    EACH_DRIVEN (slice, call->cut) {
        span of = whole_blocks(slice_span(call->cut, slice));
        size_t held_at = slice_held_at(call->cut, slice);
        select_job job = job_for(of.count, by);
        job.values = (char *)call->residual + held_at * element_size(call->wide);
        job.doubles = call->wide == HVD_FLOAT64;
        job.ticket = ticket_at(shared.ticket, of.first);
        job.found = &head->found;
        job.keys = keys;
        job.marks = marks + held_at / BLOCK;
        job.filled = shared.filled + slice / call->cut.local_size;
        job.shared = shared;
        job.published = &head->shared;
        for (; of.count > 0 && job.phase < SELECT_PHASES; job.phase++)
            LAUNCH(call, select_kernels, &job);
    }
    *out = round_of_data(call, &head->shared);
    return true;
}

void sparse_preload(const codec_call *call)
{
    LAUNCH(call, select_kernels, &(select_job){.phase = SELECT_DRAW});
}
