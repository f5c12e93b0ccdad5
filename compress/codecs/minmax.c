/* minmax: even levels from a block's least value to its greatest. */
#define NEEDS_REGISTERS
#include "compress/quantiser.h"

#define KEEPS_NON_FINITE /* such a block's ends are NaN */

enum { PEAK_LOW = -30, PEAK_HIGH = 64 };
enum { BITS, STOCHASTIC };
enum { LOW_END, HIGH_END, ENDS };

INLINE record record_for(const hvd_parameters *parameters)
{
    record shape = {(unsigned)parameters->value[BITS], ENDS};
    return shape;
}

INLINE float top_code(record shape)
{
    return (float)((1U << shape.width) - 1);
}

/* Of finite lanes. Both zeros count as +0, so it does not matter which of them f_max has chosen. */
INLINE float greatest(floats x)
{
    words size = f_magnitude(x);
    words ordered = w_select(w_above(w_splat(0), f_bits(x)), w_sub(w_splat(0), size), size);
    uint32_t largest = w_largest(ordered);
    return largest & SIGN_BIT ? -float_of(0U - largest) : float_of(largest);
}

INLINE void pack(encoder *e, const group *g, unsigned b, block x, uint8_t *encoded)
{
    (void)e;
    record shape = record_for(g->parameters);
    bool finite = !block_exceeds(x, FLT_MAX);
    if (RARELY(!finite))
        x = block_splat(0);
    floats lows = f_min(f_min(x.row[0], x.row[1]), f_min(x.row[2], x.row[3]));
    float low = 0 - greatest(f_scale(lows, -1));
    float high = greatest(f_max(f_max(x.row[0], x.row[1]), f_max(x.row[2], x.row[3])));

    floats range = f_splat(high > low ? high - low : 1);
    bool stochastic = g->parameters->value[STOCHASTIC] != 0;
    codes c;
    EACH_ROW (r) {
        floats height = f_scale(f_div(f_sub(x.row[r], f_splat(low)), range), top_code(shape));
        c.row[r] = stochastic ? round_at_random(height, g, b, r) : f_round(height);
    }
    codes_store(encoded + codes_at(shape, b), c, shape.width);
    scale_store(encoded, shape, b, LOW_END, finite ? low : float_of(NAN_BITS));
    scale_store(encoded, shape, b, HIGH_END, finite ? high : float_of(NAN_BITS));
    pad_group(encoded, shape, b, g);
}

INLINE block unpack(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    (void)d;
    record shape = record_for(g->parameters);
    float low = scale_load(encoded, shape, b, LOW_END);
    float high = scale_load(encoded, shape, b, HIGH_END);
    codes c = codes_load(encoded + codes_at(shape, b), shape.width);
    block x;
    EACH_ROW (r) {
        /* In this form both ends come back exactly. */
        floats share = f_div(w_to_floats(c.row[r]), f_splat(top_code(shape)));
        x.row[r] = f_fma(share, f_splat(high), f_fma(share, f_splat(-low), f_splat(low)));
    }
    return x;
}

#include <hvd/driver.h>

DEFINE_CODEC_KERNEL(minmax)

#ifdef TARGET_SCALAR

static size_t group_bytes(const hvd_parameters *parameters, size_t blocks, int terms)
{
    (void)terms;
    return records_bytes(record_for(parameters), blocks);
}

/* The worst block has two opposite values, and zeros half a step from any level. */
static double limit(const hvd_parameters *parameters, size_t blocks)
{
    double steps = top_code(record_for(parameters));
    double worst = BLOCK / 2.0 / (steps * steps);
    return parameters->value[STOCHASTIC] != 0 ? allow_for_chance(worst, blocks) : worst;
}

DECLARE_KERNELS(hvd_codec_kernel, minmax);

const hvd_codec codec_minmax = {
    .name = "minmax",
    .summary = "even levels from each block's least value to its greatest",
    .parameters = {[BITS] = {"bits", "bits a code", HVD_WHOLE_NUMBER, 1, 16, 4, .required = true},
                   [STOCHASTIC] = {"stochastic", "rounds at random, without bias", HVD_WORD,
                                   .words = HVD_SWITCH}},
    .group_bytes = group_bytes,
    .limit = limit,
    .kernels = KERNELS(minmax),
};

#endif
