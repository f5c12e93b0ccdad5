/* Runs a codec's stages (stages.h) over one group of a codec_job, on any device.
 *
 * Codecs see float32 only. A group's values are those floats times 2^exponent, and the exponent
 * travels in the group's prefix. That brings float64 into range, and keeps partial sums from
 * overflowing, so that only the final store has to saturate. */
#ifndef COMPRESS_DRIVER_H
#define COMPRESS_DRIVER_H

#include "compress/stages.h"

#define EACH_BLOCK(b, g) for (unsigned b = team_warp(); (b) < (g)->blocks; (b) += TEAM_WARPS)

enum {
    DOUBLE_PEAK = 32, /* the exponent that a float64 group's largest value is narrowed to */
    PREFETCH_BLOCKS = 8
};

/* A group's values in memory. Loading multiplies them by 2^-shift. */
typedef struct source {
    const char *data;
    hvd_type type;
    int shift;
    int exponent; /* what is loaded, times 2^exponent, is the true value */
} source;

INLINE source source_at_exponent(source s, int exponent)
{
    s.shift += exponent - s.exponent;
    s.exponent = exponent;
    return s;
}

INLINE const char *source_address(source s, unsigned b)
{
    return s.data + (size_t)(b * BLOCK * float_size(s.type));
}

INLINE block source_load(source s, unsigned b)
{
    if (s.type == HVD_FLOAT64) {
        /* Denormals may need more than a double's largest power of two. */
        int rest = s.shift < -1023 ? -1023 - s.shift : 0;
        block narrowed = block_load_doubles(source_address(s, b), double_power(-s.shift - rest));
        return rest == 0 ? narrowed : block_scale(narrowed, float_power(rest));
    }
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
INLINE uint32_t survey(source s, const group *g, bool raw)
{
    words infinity = w_splat(raw ? 0x7ff00000U : INFINITY_BITS);
    words peaks = w_splat(0);
    EACH_BLOCK(b, g)
    {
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
    source s = {(const char *)job->sum + first * sizeof(float), HVD_FLOAT32, 0, 0};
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

/* Makes the decoder ready for an encoded group, and returns the group's exponent. */
INLINE int open_encoded(decoder *d, const group *g, const uint8_t *encoded)
{
    team_sync();
    if (team_warp() == 0)
        unseal(d, g, encoded + GROUP_PREFIX);
    team_sync();
    return *(const int32_t *)encoded;
}

/* The first look at a block that will be encoded. */
INLINE words inspect(encoder *e, unsigned b, block x, words peaks)
{
    analyse(e, b, x);
    return w_max(peaks, block_peaks(x));
}

/* Asks for the block that this warp will want a few turns from now, even past the group's end. */
INLINE void prefetch_ahead(source s, unsigned b)
{
    const char *ahead = source_address(s, b + PREFETCH_BLOCKS + TEAM_WARPS);
    UNROLLED
    for (unsigned line = team_thread() % LANES; line<8; line += TEAM_THREADS> 1 ? LANES : 1)
        prefetch(ahead + (size_t)64 * line);
}

/* Leaves the sum in *own. */
INLINE words add_incoming(encoder *e, decoder *d, const codec_job *job, const group *g,
                          size_t index, source *own)
{
    const uint8_t *encoded = job->incoming + index * job->group_stride;
    int theirs = open_encoded(d, g, encoded);
    source mine = source_at_exponent(*own, theirs > own->exponent ? theirs : own->exponent);
    floats factor = f_splat(float_power(theirs - mine.exponent));
    float *sum = (float *)job->sum + index * job->group_blocks * BLOCK;

    words peaks = w_splat(0);
    EACH_BLOCK(b, g)
    {
        prefetch_ahead(mine, b);
        block x = unpack(d, g, b, encoded + GROUP_PREFIX);
        block y = source_load(mine, b);
        EACH_ROW (r)
            x.row[r] = f_fma(x.row[r], factor, y.row[r]);
        block_store(sum + (size_t)b * BLOCK, HVD_FLOAT32, x);
        if (job->outgoing)
            peaks = inspect(e, b, x, peaks);
    }
    source result = {(const char *)sum, HVD_FLOAT32, 0, mine.exponent};
    *own = result;
    return peaks;
}

INLINE words inspect_all(encoder *e, const group *g, source s)
{
    words peaks = w_splat(0);
    EACH_BLOCK(b, g)
    {
        prefetch_ahead(s, b);
        peaks = inspect(e, b, source_load(s, b), peaks);
    }
    return peaks;
}

/* `peaks` and the encoder come from inspecting `s`. */
INLINE void encode(encoder *e, const group *g, source s, words peaks, uint8_t *encoded)
{
    uint32_t peak = team_largest(peaks);
    if (peak >= INFINITY_BITS)
        peak = survey(s, g, false);
    int exponent = (int)(peak >> 23) - 127;
    if (peak != 0 && (exponent < PEAK_LOW || exponent > PEAK_HIGH)) {
        int shift = s.shift + exponent - PEAK_HIGH;
        int least = s.type == HVD_FLOAT64 ? -1023 - 126 : -126;
        s = source_at_exponent(s, s.exponent - s.shift + (shift > least ? shift : least));
        inspect_all(e, g, s);
        team_sync();
    }

    if (team_warp() == 0)
        allot(e, g);
    team_sync();
    EACH_BLOCK(b, g)
    pack(e, g, b, source_load(s, b), encoded + GROUP_PREFIX);
    team_sync();
    if (team_warp() == 0)
        seal(e, g, encoded + GROUP_PREFIX);
    for (unsigned i = team_thread(); i < GROUP_PREFIX / sizeof(int32_t); i += TEAM_THREADS)
        ((int32_t *)encoded)[i] = i == 0 ? s.exponent : 0;
}

/* Multiplies by 2^exponent * scale on the way to memory. It takes two factors to span the range,
 * and blocks within `safe` can neither overflow nor hold a NaN. */
typedef struct scaling {
    double first, second;
    float safe;
} scaling;

INLINE scaling scaling_for(int exponent, double scale, hvd_type type)
{
    double largest = type == HVD_FLOAT64 ? DBL_MAX : FLT_MAX;
    scaling by = {double_power(exponent / 2), double_power(exponent - exponent / 2) * scale, 0};
    by.second = by.second < largest ? by.second : largest;
    by.second = by.second > -largest ? by.second : -largest;

    double gain = by.first * (by.second < 0 ? -by.second : by.second);
    double safe = 0.5 * (type == HVD_FLOAT64 ? DBL_MAX : float_largest(type)) / gain;
    by.safe = safe < 0x1p60 ? (float)safe : 0x1p60F;
    return by;
}

INLINE void store_scaled(void *to, hvd_type type, block x, scaling by)
{
    bool risky = block_exceeds(x, by.safe);
    if (type == HVD_FLOAT64) {
        if (risky)
            block_store_doubles(to, x, by.first, by.second, true);
        else
            block_store_doubles(to, x, by.first, by.second, false);
        return;
    }
    if (risky)
        x = block_tame(block_scale(block_scale(x, (float)by.first), (float)by.second), x,
                       float_largest(type));
    else
        x = block_scale((float)by.first == 1 ? x : block_scale(x, (float)by.first),
                        (float)by.second);
    block_store(to, type, x);
}

INLINE void decode(decoder *d, const codec_job *job, const group *g, size_t index,
                   const uint8_t *encoded)
{
    scaling by = scaling_for(open_encoded(d, g, encoded), job->scale, job->type);
    size_t block_bytes = (size_t)BLOCK * float_size(job->type);
    char *output = (char *)job->output + index * job->group_blocks * block_bytes;
    EACH_BLOCK(b, g)
    store_scaled(output + b * block_bytes, job->type, unpack(d, g, b, encoded + GROUP_PREFIX), by);
}

INLINE void run_group(const codec_job *job, size_t index)
{
    TEAM_SHARED encoder e;
    TEAM_SHARED decoder d;
    size_t first = index * job->group_blocks;
    size_t blocks =
        job->blocks - first < job->group_blocks ? job->blocks - first : job->group_blocks;
    group g = {job->parameters, job->shared, (unsigned)blocks, (uint32_t)(job->first_block + first),
               job->incoming_seed};
    const uint8_t *encoded = job->incoming;

    if (job->own) {
        source sum = open_own(job, &g, index);
        words peaks =
            job->incoming ? add_incoming(&e, &d, job, &g, index, &sum) : inspect_all(&e, &g, sum);
        if (!job->outgoing) {
            if (team_thread() == 0)
                *held_exponent(job, index) = sum.exponent;
            return;
        }
        g.seed = job->outgoing_seed;
        encode(&e, &g, sum, peaks, job->outgoing + index * job->group_stride);
        encoded = job->outgoing;
    }
    if (job->output)
        decode(&d, job, &g, index, encoded + index * job->group_stride);
}

EVERYWHERE size_t job_groups(const codec_job *job)
{
    return (job->blocks + job->group_blocks - 1) / job->group_blocks;
}

#define DEFINE_CODEC_KERNEL(name) DEFINE_KERNEL(name, codec_job, run_group, job_groups)

#endif
