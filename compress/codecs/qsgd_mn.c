/* qsgd-mn and qsgd-mn-ts: each node rounds its data once, and the codes are added as they are.
 *
 * A sum of j codes travels with j times the reach added, which makes it unsigned. All ones, at
 * any width, stands for a value that is not finite. */
#define NEEDS_REGISTERS
#include "compress/shared_scale.h"

enum { NOT_FINITE = (1 << WIDEST_CODE) - 1, PREFETCH_BLOCKS = 8 + TEAM_WARPS };

/* ---- Sums of codes ------------------------------------------------------------------------- */

/* One group of an encoding. */
typedef struct message {
    uint8_t *codes; /* NULL if absent */
    unsigned width;
} message;

INLINE message message_of(const encoding *e, size_t index, uint32_t scales)
{
    message m = {e->data ? e->data + index * e->stride + GROUP_PREFIX : NULL,
                 code_width(scales, e->terms)};
    return m;
}

INLINE codes add_message(codes sum, message m, unsigned b)
{
    codes theirs = codes_load(m.codes + (size_t)b * UNIT * m.width, m.width);
    EACH_ROW (r) {
        words fault = w_above(theirs.row[r], w_splat((1U << m.width) - 2));
        words added = w_add(sum.row[r], w_or(theirs.row[r], w_mask(fault, NOT_FINITE)));
        sum.row[r] = w_min(added, w_splat(NOT_FINITE));
    }
    return sum;
}

INLINE void store_message(message m, unsigned b, codes sum)
{
    EACH_ROW (r)
        sum.row[r] = w_mask(sum.row[r], (1U << m.width) - 1);
    codes_store(m.codes + (size_t)b * UNIT * m.width, sum, m.width);
}

/* ---- Between values and codes -------------------------------------------------------------- */

/* Each element's s. */
INLINE block levels_of(const agreement *a, size_t position)
{
    block levels = block_splat((float)coarsest_levels(a->scales));
    if (a->finer_scales == 0)
        return levels;
    codes flags = codes_load(flags_of_block(a, position), a->finer_scales);
    uint32_t scales = a->scales;
    for (uint32_t flag = 1; (scales = without_coarsest(scales)) != 0; flag *= 2) {
        words finer = w_splat(bits_of((float)coarsest_levels(scales)));
        /* An element that fits one scale fits all coarser ones. */
        EACH_ROW (r)
            levels.row[r] = f_max(
                levels.row[r], w_as_floats(w_and(w_above(flags.row[r], w_splat(flag - 1)), finer)));
    }
    return levels;
}

/* The nearest whole number, or the next with the probability that makes the mean exact. */
INLINE words round_at_random(floats x, floats uniform)
{
    words nearest = f_round(x);
    floats rest = f_sub(x, w_to_floats(nearest));
    words towards = w_or(w_above(w_splat(0), f_bits(rest)), w_splat(1));
    return w_add(nearest, w_and(w_above(f_magnitude(rest), f_bits(uniform)), towards));
}

/* Stores code / levels * scale * peak, which saturates, or takes it off what is there. Where there
 * is a fault, that leaves NaN, or zero if it takes off. */
INLINE void put_doubles(any_double *to, words code, floats levels, words fault, double scale,
                        double peak, bool takes_off)
{
    words divisor = w_or(f_bits(levels), fault); /* a NaN */
    uint64_t for_fault = takes_off ? 0 : bits_of_double(canonical_double(float_of(NAN_BITS)));
    EACH_PART (p) {
        any_double *values = to + first_lane(p);
        int32_t numerators[PART_LANES];
        float divisors[PART_LANES];
        part_w_store(numerators, code.part[p]);
        part_w_store(divisors, divisor.part[p]);
        /* Left as a loop, and with no comparison of floats, it vectorises. */
        NOT_UNROLLED
        EACH_LANE (i) {
            double x = numerators[i] / (double)divisors[i] * scale * peak;
            uint64_t bits = bits_of_double(takes_off ? values[i] - x : x);
            int64_t size = (int64_t)(bits << 1 >> 1);
            bits -= size == DOUBLE_INFINITY_BITS;
            values[i] = double_of(size > DOUBLE_INFINITY_BITS ? for_fault : bits);
        }
    }
}

/* Rounds a block of the node's data. With feedback it leaves there what the rounding drops. */
INLINE codes quantise(const codec_job *job, const agreement *a, size_t b, block levels)
{
    bool doubles = job->own_type == HVD_FLOAT64;
    codes own;
    EACH_ROW (r) {
        size_t row = b * ROWS + r;
        floats shares = row_of_shares(job->own, row, doubles, a->peak);
        words fault = w_above(f_magnitude(shares), w_splat(bits_of(1)));
        words code = round_at_random(f_mul(shares, levels.row[r]),
                                     f_uniform(job->own_seed, (uint32_t)(job->first_block + b), r));
        own.row[r] =
            w_select(fault, w_splat(NOT_FINITE), w_add(code, w_splat(coarsest_levels(a->scales))));
        if (job->feedback && doubles) {
            put_doubles((any_double *)job->own + row * LANES, code, levels.row[r], fault, 1,
                        a->peak, true);
        } else if (job->feedback) {
            any_float *residual = (any_float *)job->own + row * LANES;
            floats sent = f_div(w_to_floats(code), levels.row[r]);
            floats left = f_fma(sent, f_splat((float)-a->peak), f_load(residual));
            w_store(residual, w_select(fault, w_splat(0), f_bits(left)));
        }
    }
    return own;
}

/* It takes two float32 factors to span peak * scale. */
typedef struct gain {
    float first, second;
    float room; /* the largest sum of shares that an output other than float64 holds */
} gain;

INLINE gain gain_for(double product, hvd_type type)
{
    double size = product < 0 ? -product : product;
    double second = size > 0x1p64 ? 0x1p100 : size < 0x1p-64 ? 0x1p-100 : 1;
    double first = size / second < FLT_MAX ? size / second : FLT_MAX;
    gain by = {(float)(product < 0 ? -first : first), (float)second,
               (float)(float_largest(type) / size)};
    return by;
}

/* Values that were held back can add up to more than the output holds. The owner keeps the rest. */
INLINE void keep_excess(any_float *residual, floats share, words fault, const agreement *a, gain by)
{
    floats excess =
        w_as_floats(w_select(fault, w_splat(0), f_bits(f_sub(share, f_clamp(share, by.room)))));
    f_store(residual, f_clamp(f_fma(excess, f_splat((float)a->peak), f_load(residual)), FLT_MAX));
}

INLINE void store_output(const codec_job *job, const agreement *a, size_t b, codes sum,
                         block levels, gain by)
{
    int terms = job->own ? job->outgoing.terms : job->incoming.terms;
    char *to = (char *)job->output + b * BLOCK * float_size(job->type);
    block x = levels;
    EACH_ROW (r) {
        words fault = w_above(sum.row[r], w_splat(NOT_FINITE - 1));
        words code = w_sub(sum.row[r], w_splat((uint32_t)terms * coarsest_levels(a->scales)));
        if (job->type == HVD_FLOAT64) {
            put_doubles((any_double *)to + (size_t)r * LANES, code, levels.row[r], fault,
                        job->scale, a->peak, false);
            continue;
        }
        floats share = f_div(w_to_floats(code), levels.row[r]);
        floats y = f_clamp(f_scale(f_scale(share, by.first), by.second), float_largest(job->type));
        if (RARELY(by.room < (float)terms) && job->feedback)
            keep_excess((any_float *)job->own + (b * ROWS + r) * LANES, share, fault, a, by);
        x.row[r] = w_as_floats(w_select(fault, w_splat(NAN_BITS), f_bits(y)));
    }
    if (job->type != HVD_FLOAT64)
        block_store(to, job->type, x);
}

/* ---- The kernel ---------------------------------------------------------------------------- */

/* A sum that is held between jobs stays in `sum` as codes, with feedback too. */
INLINE void sum_group(const codec_job *job, size_t index)
{
    const agreement a = *(const agreement *)job->shared;
    size_t first = index * job->group_blocks;
    size_t blocks =
        job->blocks - first < job->group_blocks ? job->blocks - first : job->group_blocks;
    message in = message_of(&job->incoming, index, a.scales);
    message out = message_of(&job->outgoing, index, a.scales);
    bool starts = job->own && job->outgoing.terms - job->incoming.terms == 1;
    gain by = gain_for(a.peak * job->scale, job->type);

    for (unsigned b = team_warp(); b < blocks; b += TEAM_WARPS) {
        size_t at = (unsigned)first + b; /* in 32 bits, which saves a GPU register */
        block levels =
            starts || job->output ? levels_of(&a, job->first_block + at) : block_splat(1);
        codes sum;
        if (starts) {
            prefetch_block((const char *)job->own +
                           (at + PREFETCH_BLOCKS) * BLOCK * float_size(job->own_type));
            sum = quantise(job, &a, at, levels);
        } else {
            EACH_ROW (r)
                sum.row[r] =
                    job->own ? w_load((uint32_t *)job->sum + (at * ROWS + r) * LANES) : w_splat(0);
        }
        if (in.codes)
            sum = add_message(sum, in, b);
        if (out.codes)
            store_message(out, b, sum);
        if (job->output) {
            store_output(job, &a, at, sum, levels, by);
        } else if (!out.codes) {
            EACH_ROW (r)
                w_store((uint32_t *)job->sum + (at * ROWS + r) * LANES, sum.row[r]);
        }
    }
    if (out.codes && team_warp() == 0)
        w_store4(out.codes - GROUP_PREFIX, w_splat(0));
}

DEFINE_CHAINED_KERNEL(code_sum, codec_job, sum_group, job_groups)

/* ---- The codecs ---------------------------------------------------------------------------- */

#ifdef TARGET_SCALAR

static summation summation_of(const codec_call *call, uint32_t scales)
{
    return (summation){scales, call->cut, call->residual, call->output, false};
}

static codec_memory memory_for(const codec_call *call, uint32_t scales)
{
    summation s = summation_of(call, scales);
    return (codec_memory){.work = summation_work_bytes(call, &s)};
}

static bool round_for(const codec_call *call, uint32_t scales, int index, codec_round *out)
{
    summation s = summation_of(call, scales);
    return summation_round(call, &s, index, out);
}

DEFINE_SCALES(one, 1U << (unsigned)parameters->value[0], .preload = summation_preload);
DEFINE_SCALES(several, (uint32_t)parameters->value[0], .preload = summation_preload);

const hvd_codec codec_qsgd_mn = {
    .name = "qsgd-mn",
    .summary = "random rounding at one scale for all nodes; codes are added as they are",
    .parameters = {{"bits", "bits of a magnitude", HVD_WHOLE_NUMBER, 1, FINEST_SCALE, 4,
                    .required = true}},
    .group_bytes = one_group_bytes,
    .kernels = KERNELS(code_sum),
    .extras = &one_extras,
};

const hvd_codec codec_qsgd_mn_ts = {
    .name = "qsgd-mn-ts",
    .summary = "qsgd-mn, with finer scales for elements that are small on all nodes",
    .parameters = {{"bits", "bits of each scale", HVD_LIST, 1, FINEST_SCALE, 1 << 2 | 1 << 6,
                    .required = true}},
    .group_bytes = several_group_bytes,
    .kernels = KERNELS(code_sum),
    .extras = &several_extras,
};

#endif
