/* The sparse codecs' kernel: one group of a codec_job, touching only the values that travel.
 *
 * A message is a header, then `count` places in the group as rising uint16_t, padded to a value's
 * size, then the values there, in the residual's type. Where that is no smaller it is dense: the
 * count is the group's, and the places are left out. */
#include "compress/sparse.h"

#include "compress/ranking.h"

#include <math.h>

typedef struct header {
    offer of;       /* in the place of the driver's prefix */
    uint32_t bytes; /* from here on */
    uint32_t count;
} header;

/* A group in the residual. */
typedef struct sparse_group {
    ranked sum;
    unsigned count, value_bytes;
    block_marks *marks;
    float filled; /* by this rank, in the group's slice */
} sparse_group;

/* Without a branch, which dense groups would mispredict. */
INLINE void copy_or_zero(void *to, size_t i, const void *from, size_t j, bool doubles, bool copies)
{
    if (doubles)
        ((any_u64 *)to)[i] = ((const any_u64 *)from)[j] & (0 - (uint64_t)copies);
    else
        ((any_u32 *)to)[i] = ((const any_u32 *)from)[j] & (0 - (uint32_t)copies);
}

/* `result` comes from a and b. It saturates if they are finite, and any NaN becomes the one NaN. */
INLINE double tame(double result, double a, double b, double largest)
{
    if (fabs(result) <= largest)
        return result;
    if (fabs(a) <= DBL_MAX && fabs(b) <= DBL_MAX)
        return result > 0 ? largest : -largest;
    return canonical_double(result);
}

/* ---- Reading ------------------------------------------------------------------------------- */

typedef struct entries {
    unsigned count, last_place;
    uint16_t *places; /* NULL if they are dense */
    void *values;
} entries;

INLINE unsigned places_bytes(const sparse_group *g, unsigned count)
{
    return (count * (unsigned)sizeof(uint16_t) + g->value_bytes - 1) & ~(g->value_bytes - 1);
}

INLINE unsigned listed_bytes(const sparse_group *g, unsigned count)
{
    return places_bytes(g, count) + count * g->value_bytes;
}

/* Neither a damaged count nor a damaged place leads outside the group. */
INLINE entries entries_of(const sparse_group *g, header *message, unsigned count)
{
    entries e = {g->count, g->count - 1, NULL, message + 1};
    if (count < g->count && listed_bytes(g, count) < g->count * g->value_bytes) {
        e.count = count;
        e.places = (uint16_t *)e.values;
        e.values = (char *)e.values + places_bytes(g, count);
    }
    return e;
}

INLINE size_t place_of(entries e, size_t i)
{
    if (!e.places)
        return i;
    return e.places[i] < e.last_place ? e.places[i] : e.last_place;
}

INLINE void add(const sparse_group *g, entries e, overflow_risk risk)
{
    bool doubles = g->sum.doubles;
    double largest = risk != NO_OVERFLOW ? double_of(DOUBLE_INFINITY_BITS)
                     : doubles           ? DBL_MAX
                                         : FLT_MAX;
    EACH_ITEM (i, e.count) {
        size_t place = place_of(e, i);
        double x = get(e.values, i, doubles);
        double old = get(g->sum.values, place, doubles);
        put(g->sum.values, place, doubles, tame(old + x, old, x, largest));
        atomic_or(mark_word(g->marks, place), mark_bit(place) * (x != 0));
    }
}

INLINE void scatter(void *to, hvd_type type, entries e, double scale)
{
    bool doubles = type == HVD_FLOAT64;
    double largest = doubles ? DBL_MAX : float_largest(type);
    EACH_ITEM (i, e.count) {
        double x = get(e.values, i, doubles);
        x = tame(x * scale, x, scale, largest);
        size_t place = place_of(e, i);
        if (type == HVD_FLOAT16)
            ((any_u16 *)to)[place] = (uint16_t)half_of(canonical_float((float)x));
        else if (type == HVD_BFLOAT16)
            ((any_u16 *)to)[place] = (uint16_t)bfloat_of(canonical_float((float)x));
        else if (doubles)
            ((any_double *)to)[place] = x;
        else
            ((any_float *)to)[place] = canonical_float((float)x);
    }
}

INLINE void clear(void *values, size_t count, unsigned size)
{
#ifdef TARGET_CUDA
    size_t quads = count * size / 4;
    if (size == 2) { /* and so perhaps not aligned to 4 */
        EACH_ITEM (i, count)
            ((uint16_t *)values)[i] = 0;
    } else {
        EACH_ITEM (i, quads)
            ((uint32_t *)values)[i] = 0;
    }
#else
    memset(values, 0, count * size);
#endif
    team_sync();
}

INLINE void decode(const codec_job *job, const sparse_group *g, entries e, void *output)
{
    if (e.places)
        clear(output, g->count, float_size(job->type));
    if (job->type == HVD_FLOAT32) /* gets a loop of its own */
        scatter(output, HVD_FLOAT32, e, job->scale);
    else
        scatter(output, job->type, e, job->scale);
}

/* ---- Writing ------------------------------------------------------------------------------- */

INLINE uint64_t marks_of_half(const block_marks *marks, unsigned half)
{
    const uint32_t *pair = marks[half / 2].word + half % 2 * 2;
    return (uint64_t)pair[1] << 32 | pair[0];
}

/* Over this thread's run of half blocks. */
INLINE team_sums count_marks(const sparse_group *g)
{
    item_run mine = team_run(g->count / 64);
    uint32_t count = 0;
    for (unsigned half = mine.first; half < mine.end; half++)
        count += bit_count(marks_of_half(g->marks, half));
    return team_scan(count);
}

/* Returns how many there are. */
INLINE unsigned list_marks(const sparse_group *g, uint16_t *places)
{
    team_sync();
    team_sums counts = count_marks(g);
    item_run mine = team_run(g->count / 64);
    uint16_t *next = places + counts.before;
    for (unsigned half = mine.first; half < mine.end; half++)
        for (uint64_t left = marks_of_half(g->marks, half); left; left &= left - 1)
            *next++ = (uint16_t)(half * 64 + lowest_bit(left));
    team_sync();
    return counts.all;
}

/* Lists the marked values, having unmarked all but the `most` largest. */
INLINE unsigned list_largest(const sparse_group *g, unsigned most, uint16_t *places)
{
    entrants marked = {g->sum, list_marks(g, places), NULL, places};
    if (marked.count <= most)
        return marked.count;
    uint64_t threshold = threshold_for(marked, most);
    EACH_ITEM (i, marked.count)
        atomic_xor(mark_word(g->marks, places[i]),
                   mark_bit(places[i]) * (entrant_key(marked, i) < threshold));
    return list_marks(g, places);
}

INLINE unsigned max_kept(const codec_job *job, const sparse_group *g, offer of)
{
    if (job->parameters.value[SPARSE_MERGE] == MERGE_UNION || of.filled <= 1)
        return g->count;
    double mean = (double)of.offered / of.filled;
    return mean < g->count ? (unsigned)mean + ((unsigned)mean < mean) : g->count;
}

/* Moves the largest marked values from the residual to the message. */
INLINE void encode(const codec_job *job, const sparse_group *g, offer of, void *momentum,
                   header *message)
{
    uint16_t *places = (uint16_t *)(message + 1);
    entries e = entries_of(g, message, list_largest(g, max_kept(job, g, of), places));
    unsigned count = e.count;
    unsigned bytes = e.places ? listed_bytes(g, count) : count * g->value_bytes;
    bool doubles = g->sum.doubles;
    EACH_ITEM (i, count) {
        size_t place = place_of(e, i);
        bool sent = e.places || (*mark_word(g->marks, place) & mark_bit(place));
        copy_or_zero(e.values, i, g->sum.values, place, doubles, sent);
        copy_or_zero(g->sum.values, place, g->sum.values, place, doubles, !sent);
        if (momentum)
            copy_or_zero(momentum, place, momentum, place, doubles, !sent);
    }
    if (team_thread() == 0) {
        for (unsigned i = count; e.places && places + i < (uint16_t *)e.values; i++)
            places[i] = 0;
        header head = {of, (uint32_t)(sizeof head - GROUP_PREFIX + bytes), count};
        *message = head;
    }
    team_sync();
}

/* Values that were held back can add up to more than the output holds. The rest stays behind. */
INLINE void keep_excess(const codec_job *job, const sparse_group *g, entries sent)
{
    double room = float_largest(job->type) / fabs(job->scale);
    EACH_ITEM (i, sent.count) {
        double x = get(sent.values, i, false);
        if (fabs(x) > room && fabs(x) <= FLT_MAX)
            put(g->sum.values, place_of(sent, i), false, x > 0 ? x - room : x + room);
    }
}

/* ---- A job --------------------------------------------------------------------------------- */

INLINE header *message_at(const encoding *of, size_t index)
{
    return of->data ? (header *)(of->data + index * of->stride) : NULL;
}

/* Finds the group in the residual, and what the selection has left about it. */
INLINE void open_own(const codec_job *job, size_t first_block, sparse_group *g)
{
    const selection *s = (const selection *)job->shared;
    char *values = (char *)job->own + first_block * BLOCK * g->value_bytes;
    size_t held_block = (size_t)(values - s->residual) / g->value_bytes / BLOCK;
    g->sum.values = values;
    g->sum.ticket = ticket_at(s->ticket, (job->first_block + first_block) * BLOCK);
    g->marks = s->marks + held_block;
    g->filled = s->filled[held_block / s->slice_blocks];
}

/* Adds `incoming`, if any, to the held sum, and returns what all its nodes have offered. */
INLINE offer merge(const sparse_group *g, header *incoming, overflow_risk risk)
{
    offer of = g->marks->held;
    offer own = {count_marks(g).all, g->filled};
    of = of.filled > 0 ? of : own;
    if (incoming) {
        add(g, entries_of(g, incoming, incoming->count), risk);
        of.offered += incoming->of.offered;
        of.filled += incoming->of.filled;
    }
    if (team_thread() == 0)
        g->marks->held = of;
    return of;
}

INLINE void run_typed(const codec_job *job, size_t index, bool doubles)
{
    size_t first = index * job->group_blocks;
    size_t blocks =
        job->blocks - first < job->group_blocks ? job->blocks - first : job->group_blocks;
    sparse_group g = {{NULL, doubles, 0}, (unsigned)blocks * BLOCK, doubles ? 8U : 4U, NULL, 0};
    header *incoming = message_at(&job->incoming, index);
    header *outgoing = message_at(&job->outgoing, index);
    if (job->own) {
        open_own(job, first, &g);
        offer of = merge(&g, incoming, job->risk);
        bool masks = job->momentum && ((const selection *)job->shared)->masks_momentum;
        if (outgoing)
            encode(job, &g, of,
                   masks ? (char *)job->momentum + first * BLOCK * g.value_bytes : NULL, outgoing);
        if (outgoing && job->output && !doubles)
            keep_excess(job, &g, entries_of(&g, outgoing, outgoing->count));
    }
    header *result = outgoing ? outgoing : incoming;
    if (job->output && result)
        decode(job, &g, entries_of(&g, result, result->count),
               (char *)job->output + first * BLOCK * float_size(job->type));
}

INLINE void run_group(const codec_job *job, size_t index)
{
    if (job->type == HVD_FLOAT64)
        run_typed(job, index, true);
    else
        run_typed(job, index, false);
}

DEFINE_CHAINED_KERNEL(sparse, codec_job, run_group, job_groups)

#ifdef TARGET_SCALAR

size_t sparse_group_bytes(const hvd_parameters *parameters, size_t blocks, int terms)
{
    (void)parameters, (void)terms;
    return sizeof(header) - GROUP_PREFIX + blocks * BLOCK * sizeof(float);
}

#endif
