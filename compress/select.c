/* Marks the largest values of each slice, in one pass over it.
 *
 *   draw     takes a sample of keys
 *   bracket  finds in it a high and a low threshold, between which the true one nearly always lies
 *   sift     marks what reaches the high one, and lists the few keys between the two
 *   settle   marks the largest of those, or if the bracket has missed, selects from the whole slice
 *
 * So the sample decides the speed and never the result. A selector that estimates draws a larger
 * one, and takes its threshold for both. */
#include "compress/select.h"

#include "compress/ranking.h"

enum { DRAWS_PER_TEAM = 4096, SIFTED_BLOCKS = 512, PREFETCH_BLOCKS = 8 + TEAM_WARPS };

INLINE ranked slice_of(const select_job *job)
{
    ranked slice = {job->values, job->doubles, job->ticket};
    return slice;
}

/* One value from each of `samples` equal runs. */
INLINE void draw(const select_job *job, size_t team)
{
    size_t first = team * DRAWS_PER_TEAM;
    size_t left = job->samples - first;
    double run = (double)job->count / job->samples;
    size_t count = left < DRAWS_PER_TEAM ? left : (size_t)DRAWS_PER_TEAM;
    uint64_t *keys = job->keys + first;
    EACH_ITEM (i, count) {
        uint32_t number = (uint32_t)(first + i);
        uint64_t within = (uint64_t)random_bits(job->ticket, number, 0) * (uint32_t)run >> 32;
        keys[i] = (uint32_t)(number * run) + within;
    }
    /* In a short loop of their own, many more of the cache misses overlap. */
    EACH_ITEM (i, count)
        keys[i] = key_at(slice_of(job), keys[i]);
}

INLINE void bracket(const select_job *job)
{
    entrants sample = {slice_of(job), job->samples, job->keys, NULL};
    sieve found = {non_finite_key(sample.of), LEAST_KEY, 0, 0};
    if (job->samples > 0) {
        found.high = threshold_for(sample, job->high_rank);
        found.low = job->estimates ? found.high : threshold_for(sample, job->low_rank);
    }
    if (team_thread() == 0) {
        *job->found = found;
        *job->published = job->shared;
    }
}

INLINE void list_keys(const select_job *job, size_t first, uint32_t chosen)
{
    uint32_t at = atomic_add(&job->found->between, bit_count(chosen));
    for (; chosen && at < job->room; chosen &= chosen - 1)
        job->keys[at++] = key_at(slice_of(job), first + lowest_bit(chosen));
}

INLINE void sift(const select_job *job, size_t team)
{
    const ranked slice = slice_of(job);
    const uint64_t high = job->found->high, low = job->found->low;
    const bool writes = team_thread() % LANES == 0; /* for its warp */
    size_t end = (team + 1) * SIFTED_BLOCKS;
    end = end < job->count / BLOCK ? end : job->count / BLOCK;
    uint32_t above = 0;
    for (size_t b = team * SIFTED_BLOCKS + team_warp(); b < end; b += TEAM_WARPS) {
        prefetch_block((const char *)slice.values +
                       ((b + PREFETCH_BLOCKS) * BLOCK * sizeof(float) << slice.doubles));
        block_marks *marks = &job->marks[b];
        EACH_ROW (r) {
            size_t first = b * BLOCK + r * LANES;
            key_row keys = keys_at(slice, first);
            uint32_t sure = keys_reaching(keys, high);
            uint32_t unsure = keys_reaching(keys, low) & ~sure;
            above += bit_count(sure);
            if (writes)
                marks->word[r] = sure;
            if (RARELY(unsure) && writes)
                list_keys(job, first, unsure);
        }
        offer none = {0, 0};
        if (writes)
            marks->held = none;
    }
    if (writes)
        atomic_add(&job->found->above, above);
}

/* Returns how many it has marked. */
INLINE uint32_t mark_largest(block_marks *marks, entrants e, uint32_t wanted)
{
    uint64_t threshold = threshold_for(e, wanted);
    uint32_t marked = 0;
    EACH_ITEM (i, e.count) {
        uint64_t key = entrant_key(e, i);
        if (key < threshold)
            continue;
        uint32_t index = index_of_key(e.of, key);
        atomic_or(mark_word(marks, index), mark_bit(index));
        marked++;
    }
    return team_scan(marked).all;
}

INLINE bool bracket_holds(const select_job *job, sieve found)
{
    if (found.above > job->wanted)
        return found.high == non_finite_key(slice_of(job));
    bool enough = found.above + found.between >= job->wanted || found.low == LEAST_KEY;
    return enough && found.between <= job->room;
}

INLINE void settle(const select_job *job)
{
    const sieve found = *job->found;
    uint32_t marked = found.above;
    if (job->estimates) {
        marked = found.high == LEAST_KEY ? marked : job->wanted;
    } else if (!bracket_holds(job, found)) {
        EACH_ITEM (w, job->count / LANES)
            *mark_word(job->marks, w * LANES) = 0;
        team_sync();
        entrants all = {slice_of(job), job->count, NULL, NULL};
        marked = mark_largest(job->marks, all, job->wanted);
    } else if (marked < job->wanted) {
        entrants unsure = {slice_of(job), found.between, job->keys, NULL};
        marked += mark_largest(job->marks, unsure, job->wanted - marked);
    }
    if (team_thread() == 0)
        *job->filled = marked < job->wanted ? (float)marked / (float)job->wanted : 1;
}

INLINE void run_phase(const select_job *job, size_t team)
{
    switch (job->phase) {
    case SELECT_DRAW: draw(job, team); break;
    case SELECT_BRACKET: bracket(job); break;
    case SELECT_SIFT: sift(job, team); break;
    default: settle(job); break;
    }
}

EVERYWHERE size_t phase_teams(const select_job *job)
{
    if (job->phase == SELECT_DRAW)
        return ((size_t)job->samples + DRAWS_PER_TEAM - 1) / DRAWS_PER_TEAM;
    return job->phase == SELECT_SIFT ? (job->count / BLOCK + SIFTED_BLOCKS - 1) / SIFTED_BLOCKS : 1;
}

DEFINE_KERNEL(select, select_job, run_phase, phase_teams)

#ifdef TARGET_SCALAR
DECLARE_KERNELS(select_kernel, select);
select_kernel *const select_kernels[LANE_SETS] = KERNELS(select);
#endif
