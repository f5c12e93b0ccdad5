/* minmax: even levels from a block's least value to its greatest.
 *
 * Where zeros lie between those, the levels are moved so that zero is one of them. The block then
 * has the step and minus the code of zero in place of its ends, and so the first is the greater. */
#define NEEDS_REGISTERS
#include "compress/quantiser.h"
#include "compress/zeros.h"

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

/* A value's code is (value - origin) / span * steps + zero, and `ends` is what the decoder gets. */
typedef struct grid {
    float origin, span, steps, zero;
    float ends[ENDS];
} grid;

/* With one bit, only one side of zero has a level. Random rounding stays unbiased by picking the
 * side at random, and doubling it. */
INLINE grid grid_through_zero(const group *g, unsigned b, float low, float high, float top)
{
    bool stochastic = g->parameters->value[STOCHASTIC] != 0;
    float zero, step;
    if (top == 1) {
        bool negative =
            stochastic ? random_bits(g->seed, g->position + b, ROWS) >> 31 : -low > high;
        zero = negative;
        step = negative ? -low : high;
    } else {
        zero = (float)(int)(-low / (high - low) * top + 0.5F);
        zero = zero < 1 ? 1 : zero > top - 1 ? top - 1 : zero;
        float below = -low / zero, above = high / (top - zero);
        step = below > above ? below : above;
        step = step > 0 ? step : float_of(1);
    }
    grid made = {0, step, 1, zero, {top == 1 && stochastic ? 2 * step : step, -zero}};
    return made;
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

    float top = top_code(shape);
    grid on = {low, high > low ? high - low : 1, top, 0, {low, high}};
    bool moved = RARELY(has_zero(x)) && low < 0 && high > 0;
    if (moved)
        on = grid_through_zero(g, b, low, high, top);
    bool stochastic = g->parameters->value[STOCHASTIC] != 0;
    codes c;
    EACH_ROW (r) {
        floats share = f_div(f_sub(x.row[r], f_splat(on.origin)), f_splat(on.span));
        floats height = f_fma(share, f_splat(on.steps), f_splat(on.zero));
        if (moved)
            height = f_min(w_as_floats(w_max(f_bits(height), w_splat(0))), f_splat(top));
        c.row[r] = stochastic ? round_at_random(height, g, b, r) : f_round(height);
    }
    codes_store(encoded + codes_at(shape, b), c, shape.width);
    scale_store(encoded, shape, b, LOW_END, finite ? on.ends[LOW_END] : float_of(NAN_BITS));
    scale_store(encoded, shape, b, HIGH_END, finite ? on.ends[HIGH_END] : float_of(NAN_BITS));
    pad_group(encoded, shape, b, g);
}

INLINE block unpack(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    (void)d;
    record shape = record_for(g->parameters);
    float first = scale_load(encoded, shape, b, LOW_END);
    float second = scale_load(encoded, shape, b, HIGH_END);
    bool moved = first > second; /* its ends are then taken as zero and one step */
    float low = moved ? 0 : first, high = moved ? first : second;
    floats offset = f_splat(moved ? second : 0), steps = f_splat(moved ? 1 : top_code(shape));
    codes c = codes_load(encoded + codes_at(shape, b), shape.width);
    block x;
    EACH_ROW (r) {
        /* In this form both ends come back exactly. */
        floats share = f_div(f_add(w_to_floats(c.row[r]), offset), steps);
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

/* The worst block has two opposite values, and tiny ones half a step from any level. */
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
