/* Runs a codec's stages (stages.h) over one group of a codec_job, on any device.
 *
 * Codecs see float32 only. A group's values are those floats times 2^exponent, and the exponent
 * travels in the group's prefix. That brings float64 into range, and keeps partial sums from
 * overflowing, so that only the final store has to tell an overflow from the codec's noise. Near
 * the end of the range, decoded values are clipped to the peak that was encoded. No sum then
 * exceeds the sum of its terms' peaks, and where that is in range, so is the result. */
#ifndef HVD_DRIVER_H
#define HVD_DRIVER_H

#include <hvd/scaling.h>
#include <hvd/stages.h>

#define EACH_BLOCK(b, g) for (unsigned b = team_warp(); (b) < (g)->blocks; (b) += TEAM_WARPS)

#ifdef KEEPS_NON_FINITE
#define GUARDED false
#else
#define GUARDED true
#endif

/* On a CPU, each loop over blocks is compiled once more for a run of plain blocks. That loop starts
 * at block b, and gives the last of the run. */
#define EACH_IN_RUN(b, g, test) for (; (b) < (g)->blocks && IS_PLAIN(test); (b)++)
#ifdef HAS_PLAIN_STAGES
#define IS_PLAIN(test) (TEAM_THREADS == 1 && (test))
#else
#define IS_PLAIN(test) false
#define pack_plain pack
#define unpack_plain unpack
#endif

enum {
    DOUBLE_PEAK = 32, /* the exponent that a float64 group's largest value is narrowed to */
    HEADROOM = 12,    /* in binary digits: a group further from overflow is not clipped */
    PREFETCH_BLOCKS = 8 + TEAM_WARPS
};

/* A group's values in memory. Loading multiplies them by 2^-shift. */
typedef struct source {
    const char *data;
    hvd_type type;
    int shift;
    int exponent; /* what is loaded, times 2^exponent, is the true value */
    bool blank;   /* it loads as zeros */
} source;

INLINE source source_at_exponent(source s, int exponent)
{
    s.shift += exponent - s.exponent;
    s.exponent = exponent;
    return s;
}

/* The commonest source gets loops of its own, in which its fields are constants. */
INLINE bool is_usual(source s)
{
    return s.type == HVD_FLOAT32 && s.shift == 0 && !s.blank;
}

INLINE source as_usual(source s)
{
    source usual = {s.data, HVD_FLOAT32, 0, s.exponent, false};
    return usual;
}

INLINE const char *source_address(source s, unsigned b)
{
    return s.data + (size_t)(b * BLOCK * float_size(s.type));
}

APART block narrow_doubles(source s, unsigned b)
{
    /* Denormals may need more than a double's largest power of two. */
    int rest = s.shift < -1023 ? -1023 - s.shift : 0;
    block narrowed = block_load_doubles(source_address(s, b), double_power(-s.shift - rest));
    return rest == 0 ? narrowed : block_scale(narrowed, float_power(rest));
}

INLINE block source_load(source s, unsigned b)
{
    if (GUARDED && RARELY(s.blank))
        return block_splat(0);
    if (s.type == HVD_FLOAT64)
        return narrow_doubles(s, b);
    block x = block_load(source_address(s, b), s.type);
    return s.shift == 0 ? x : block_scale(x, float_power(-s.shift));
}

/* The largest word of any lane of any warp. */
INLINE uint32_t team_largest(words x)
{
    TEAM_SHARED uint32_t of_warp[TEAM_WARPS];
    team_sync();
    of_warp[team_warp()] = w_largest(x);
    team_sync();
    uint32_t largest = 0;
    for (unsigned w = 0; w < TEAM_WARPS; w++)
        largest = of_warp[w] > largest ? of_warp[w] : largest;
    return largest;
}

/* The bits of the largest finite magnitude: as loaded, or if `raw`, the high word of a float64. */
APART uint32_t survey(source s, const group *g, bool raw)
{
    words infinity = w_splat(raw ? 0x7ff00000U : INFINITY_BITS);
    words peaks = w_splat(0);
    EACH_BLOCK (b, g) {
        block x = raw ? block_load_high_words(source_address(s, b)) : source_load(s, b);
        EACH_ROW (r) {
            words size = f_magnitude(x.row[r]);
            peaks = w_max(peaks, w_and(size, w_above(infinity, size)));
        }
    }
    return team_largest(peaks);
}

/* A held sum's exponents follow its values. */
INLINE int32_t *held_exponent(const codec_job *job, size_t index)
{
    return (int32_t *)job->sum + job->blocks * BLOCK + index;
}

INLINE source open_own(const codec_job *job, const group *g, size_t index)
{
    size_t first = index * job->group_blocks * BLOCK;
    source s = {(const char *)job->sum + first * sizeof(float), HVD_FLOAT32, 0, 0, false};
    if (job->own == job->sum) {
        s.exponent = *held_exponent(job, index);
        return s;
    }
    s.type = job->own_type;
    s.data = (const char *)job->own + first * float_size(s.type);
    if (s.type != HVD_FLOAT64)
        return s;
    int exponent = (int)(survey(s, g, true) >> 20) - 1023 - DOUBLE_PEAK;
    return source_at_exponent(s, exponent > -1023 ? exponent : -1023);
}

/* The index-th group of an encoding; `g` takes on what is particular to it. */
INLINE uint8_t *turn_to(group *g, const encoding *of, size_t index)
{
    g->seed = of->seed;
    g->terms = of->terms;
    return of->data + index * of->stride;
}

INLINE bool nears_overflow(const codec_job *job, prefix head)
{
    if (job->risk == NO_OVERFLOW)
        return false;
    bool halves = job->type == HVD_FLOAT16 && job->risk == RESULT_MAY_OVERFLOW;
    int top = job->type == HVD_FLOAT64 ? 1023 : halves ? 15 : 127;
    int gain = (int)(bits_of_double(job->scale) << 1 >> 53) - 1023;
    int exponent = head.exponent + (int)(bits_of(head.peak) >> 23) - 127;
    return exponent + (gain > 0 ? gain : 0) > top - HEADROOM;
}

/* Makes the decoder ready for an encoded group. */
INLINE prefix open_encoded(decoder *d, group *g, const uint8_t *encoded)
{
    team_sync();
    prefix head = *(const prefix *)encoded;
    head.exponent = (int16_t)head.exponent; /* so that a damaged one cannot overflow */
    g->exponent = head.exponent;
    if (team_warp() == 0)
        unseal(d, g, encoded + GROUP_PREFIX);
    team_sync();
    return head;
}

/* What a group's decoded values are clipped to: mostly infinity. A group that the codec never saw
 * is filled with it instead, and it is then zero or NaN. */
INLINE float clip_for(const codec_job *job, prefix head)
{
    if (GUARDED && (head.peak == 0 || head.suspect))
        return head.suspect ? float_of(NAN_BITS) : 0;
    return nears_overflow(job, head) ? head.peak : float_of(INFINITY_BITS);
}

INLINE block decoded(const decoder *d, const group *g, unsigned b, const uint8_t *encoded,
                     float clip, bool plain)
{
    if (plain)
        return unpack_plain(d, g, b, encoded + GROUP_PREFIX);
    if (GUARDED && RARELY(!(clip > 0)))
        return block_splat(clip);
    block x = unpack(d, g, b, encoded + GROUP_PREFIX);
    return RARELY(clip <= FLT_MAX) ? block_tame(x, x, clip) : x;
}

/* The first look at a block that will be encoded. */
INLINE words inspect(encoder *e, unsigned b, block x, words peaks)
{
    analyse(e, b, x);
#ifdef BOUNDS_PEAK
    return peaks;
#else
    return w_max(peaks, block_peaks(x));
#endif
}

/* Stores the sum, and gives it. */
INLINE block add_block(const decoder *d, const group *g, unsigned b, const uint8_t *encoded,
                       float clip, source mine, float factor, float *sum, bool plain)
{
    prefetch_block(source_address(mine, b + PREFETCH_BLOCKS));
    block x = decoded(d, g, b, encoded, clip, plain);
    block y = source_load(mine, b);
    EACH_ROW (r)
        x.row[r] = f_fma(x.row[r], f_splat(factor), y.row[r]);
    block_store(sum + (size_t)b * BLOCK, HVD_FLOAT32, x);
    return x;
}

BUSY_LOOP unsigned add_plain_run(encoder *e, const decoder *d, group g, unsigned b,
                                 const uint8_t *encoded, source mine, float factor, float *sum,
                                 bool inspects)
{
    EACH_IN_RUN (b, &g, unpacks_plain(d, b)) {
        block x = add_block(d, &g, b, encoded, 0, mine, factor, sum, true);
        if (inspects)
            analyse(e, b, x);
    }
    return b - 1;
}

INLINE words add_blocks(encoder *e, const decoder *d, const group *g, const uint8_t *encoded,
                        float clip, source mine, float *sum, bool inspects)
{
    float factor = float_power(g->exponent - mine.exponent);
    words peaks = w_splat(0);
    EACH_BLOCK (b, g) {
        if (IS_PLAIN(unpacks_plain(d, b)) && clip > FLT_MAX) {
            b = add_plain_run(e, d, *g, b, encoded, mine, factor, sum, inspects);
            continue;
        }
        block x = add_block(d, g, b, encoded, clip, mine, factor, sum, false);
        if (inspects)
            peaks = inspect(e, b, x, peaks);
    }
    return peaks;
}

/* Leaves the sum in *own. */
INLINE words add_incoming(encoder *e, decoder *d, const codec_job *job, group *g, size_t index,
                          source *own)
{
    const uint8_t *encoded = turn_to(g, &job->incoming, index);
    PIN_ADDRESS(encoded);
    prefix head = open_encoded(d, g, encoded);
    int theirs = head.exponent;
    source mine = source_at_exponent(*own, theirs > own->exponent ? theirs : own->exponent);
    float *sum = (float *)job->sum + index * job->group_blocks * BLOCK;
    source result = {(const char *)sum, HVD_FLOAT32, 0, mine.exponent, false};
    *own = result;
    return add_blocks(e, d, g, encoded, clip_for(job, head), mine, sum, job->outgoing.data);
}

BUSY_LOOP words inspect_all(encoder *e, const group *g, source s)
{
    words peaks = w_splat(0);
    PIN_ADDRESS(s.data);
    EACH_BLOCK (b, g) {
        prefetch_block(source_address(s, b + PREFETCH_BLOCKS));
        peaks = inspect(e, b, source_load(s, b), peaks);
    }
    return peaks;
}

/* A CPU has this group in cache, and uses the lull to fetch its next one. */
INLINE block load_to_pack(source s, const group *g, unsigned b)
{
    prefetch_block(
        source_address(s, b + (TEAM_THREADS == 1 ? g->blocks : (unsigned)PREFETCH_BLOCKS)));
    return source_load(s, b);
}

#ifdef PACKS_CHAINS

APART void pack_group(encoder *e, const group *g, source s, uint8_t *encoded)
{
    for (unsigned first = team_warp() * LANES; first < g->blocks; first += TEAM_WARPS * LANES) {
        unsigned end = first + LANES < g->blocks ? first + LANES : g->blocks;
        chain links;
        open_chain(&links);
        for (unsigned b = first; b < end; b++)
            extend_chain(&links, e, g, b, load_to_pack(s, g, b), encoded);
        close_chain(&links, e, first, end, encoded);
    }
}

#else

INLINE unsigned pack_run_from(encoder *e, const group *g, unsigned b, source s, uint8_t *encoded)
{
    EACH_IN_RUN (b, g, packs_plain(e, b))
        pack_plain(e, g, b, load_to_pack(s, g, b), encoded);
    return b - 1;
}

BUSY_LOOP unsigned pack_plain_run(encoder *e, group g, unsigned b, source s, uint8_t *encoded)
{
    return is_usual(s) ? pack_run_from(e, &g, b, as_usual(s), encoded)
                       : pack_run_from(e, &g, b, s, encoded);
}

INLINE void pack_group(encoder *e, const group *g, source s, uint8_t *encoded)
{
    EACH_BLOCK (b, g) {
        if (IS_PLAIN(packs_plain(e, b)))
            b = pack_plain_run(e, *g, b, s, encoded);
        else
            pack(e, g, b, load_to_pack(s, g, b), encoded);
    }
}

#endif

/* The bits of the group's largest magnitude. A codec's bound serves in its place where nothing
 * depends on the difference; elsewhere this gives infinity, and the group is surveyed. */
INLINE uint32_t largest_of(const encoder *e, const codec_job *job, const group *g, source s,
                           words peaks)
{
#ifdef BOUNDS_PEAK
    (void)peaks;
    team_sync();
    prefix head = {s.exponent, peak_bound(e, g), 0, 0};
    team_sync();
    bool serves = head.peak >= float_power(PEAK_LOW + 4) && head.peak < float_power(PEAK_HIGH) &&
                  !nears_overflow(job, head);
    return serves ? bits_of(head.peak) : INFINITY_BITS;
#else
    (void)e, (void)job, (void)g, (void)s;
    return team_largest(peaks);
#endif
}

/* `peaks` and the encoder come from inspecting `s`. */
INLINE void encode(encoder *e, const codec_job *job, group *g, source s, words peaks,
                   uint8_t *encoded)
{
    uint32_t largest = largest_of(e, job, g, s, peaks);
    bool surely_finite = largest < INFINITY_BITS;
    s.blank = GUARDED && !surely_finite;
    uint32_t peak = surely_finite ? largest : survey(s, g, false);
    int exponent = (int)(peak >> 23) - 127;
    bool rescales = peak != 0 && (exponent < PEAK_LOW || exponent > PEAK_HIGH);
    if (rescales) {
        int shift = s.shift + exponent - PEAK_HIGH;
        int least = s.type == HVD_FLOAT64 ? -1023 - 126 : -126;
        shift = shift > least ? shift : least;
        peak = bits_of((float)(float_of(peak) * double_power(s.shift - shift)));
        s = source_at_exponent(s, s.exponent - s.shift + shift);
    }
    if (rescales || s.blank) {
        team_sync();
        inspect_all(e, g, s);
        team_sync();
    }
    prefix head = {s.exponent, float_of(peak), !surely_finite, 0};
    if (team_thread() == 0)
        *(prefix *)encoded = head;

    g->exponent = s.exponent;
    if (team_warp() == 0)
        allot(e, g);
    team_sync();
    PIN_ADDRESS(s.data);
    PIN_ADDRESS(encoded);
    pack_group(e, g, s, encoded + GROUP_PREFIX);
    team_sync();
    if (team_warp() == 0)
        seal(e, g, encoded + GROUP_PREFIX);
}

typedef enum purpose { FOR_OUTPUT, TO_ADD, TO_TAKE_OFF } purpose;

INLINE void decode_block(const decoder *d, const group *g, unsigned b, const uint8_t *encoded,
                         float clip, char *to, hvd_type type, const scaling *by, purpose why,
                         overflow_risk risk, bool plain)
{
    unsigned block_bytes = BLOCK * float_size(type);
    if (TEAM_THREADS == 1 && why == FOR_OUTPUT) /* a CPU reads a line before it writes it */
        prefetch_block(to + (b + PREFETCH_BLOCKS) * block_bytes);
    block x = decoded(d, g, b, encoded, clip, plain);
    if (why == FOR_OUTPUT)
        store_scaled(to + b * block_bytes, type, x, *by, risk);
    else
        settle(to + b * block_bytes, type, x, *by, why == TO_TAKE_OFF, risk);
}

/* The commonest output gets a loop without choices. */
BUSY_LOOP unsigned decode_plain_run(const decoder *d, group g, unsigned b, const uint8_t *encoded,
                                    char *to, hvd_type type, scaling by, purpose why,
                                    overflow_risk risk)
{
    if (type == HVD_FLOAT32 && why == FOR_OUTPUT && by.all_safe) {
        EACH_IN_RUN (b, &g, unpacks_plain(d, b))
            decode_block(d, &g, b, encoded, 0, to, HVD_FLOAT32, &by, FOR_OUTPUT, risk, true);
    } else {
        EACH_IN_RUN (b, &g, unpacks_plain(d, b))
            decode_block(d, &g, b, encoded, 0, to, type, &by, why, risk, true);
    }
    return b - 1;
}

INLINE void decode(decoder *d, const codec_job *job, group *g, size_t index, purpose why)
{
    bool ours = why != TO_ADD && job->outgoing.data;
    const uint8_t *encoded = turn_to(g, ours ? &job->outgoing : &job->incoming, index);
    hvd_type type = why == FOR_OUTPUT ? job->type : job->own_type;
    prefix head = open_encoded(d, g, encoded);
    TEAM_SHARED scaling by; /* a GPU has no registers to spare for it */
    if (team_thread() == 0)
        by = scaling_for(head, why == FOR_OUTPUT ? job->scale : 1, type);
    team_sync();
    float clip = clip_for(job, head);
    /* What feedback has held back can add up to more than the output holds. The rest stays. */
    if (why == TO_TAKE_OFF && job->output) {
        scaling out = scaling_for(head, job->scale, job->type);
        clip = !out.all_safe && out.room < clip ? out.room : clip;
    }
    char *to = why == FOR_OUTPUT ? (char *)job->output : (char *)job->own;
    to += index * job->group_blocks * BLOCK * float_size(type);
    PIN_ADDRESS(encoded);
    PIN_ADDRESS(to);
    overflow_risk risk = job->risk; /* read within the loop, it would make a GPU spill */
    EACH_BLOCK (b, g) {
        if (IS_PLAIN(unpacks_plain(d, b)) && clip > FLT_MAX)
            b = decode_plain_run(d, *g, b, encoded, to, type, by, why, risk);
        else
            decode_block(d, g, b, encoded, clip, to, type, &by, why, risk, false);
    }
}

/* Adds up, and encodes the sum or holds it. */
INLINE void merge(encoder *e, decoder *d, const codec_job *job, group *g, size_t index)
{
    source sum = open_own(job, g, index);
    words peaks = job->incoming.data && !job->feedback ? add_incoming(e, d, job, g, index, &sum)
                                                       : inspect_all(e, g, sum);
    if (job->outgoing.data)
        encode(e, job, g, sum, peaks, turn_to(g, &job->outgoing, index));
    else if (team_thread() == 0)
        *held_exponent(job, index) = sum.exponent;
}

INLINE group group_at(const codec_job *job, size_t index)
{
    size_t first = index * job->group_blocks;
    size_t left = job->blocks - first;
    group g = {&job->parameters,
               job->shared,
               (unsigned)(left < job->group_blocks ? left : job->group_blocks),
               (uint32_t)(job->first_block + first),
               0,
               job->call_seed,
               0,
               0,
               job->use};
    return g;
}

INLINE void run_group(const codec_job *job, size_t index)
{
    TEAM_SHARED encoder e;
    TEAM_SHARED decoder d;
    group g = group_at(job, index);
    /* A loop, so that the residual's two decodings share their code. */
    UNROLLED_IF_CRAMPED
    for (int sent = 0; sent < 2; sent++) {
        if (sent && job->own && (job->outgoing.data || !job->feedback))
            merge(&e, &d, job, &g, index);
        if (job->feedback && (sent ? job->outgoing.data : job->incoming.data))
            decode(&d, job, &g, index, sent ? TO_TAKE_OFF : TO_ADD);
    }
    if (job->output)
        decode(&d, job, &g, index, FOR_OUTPUT);
}

#define DEFINE_CODEC_KERNEL(name) DEFINE_CHAINED_KERNEL(name, codec_job, run_group, job_groups)

#endif
