/* tbq: the whole thresholds that a value holds, and at most one for each term of a sum.
 *
 * With j terms, codes 0 to 2j stand for -j to j thresholds, and 2j + 1 for NaN. */
#include "compress/quantiser.h"

#define KEEPS_NON_FINITE

/* The threshold is fixed, so a group is scaled only where its sums could overflow. */
enum { PEAK_LOW = -127, PEAK_HIGH = 100 };

INLINE record record_for(int terms)
{
    record shape = {bit_length(2 * (unsigned)terms + 1), 0};
    return shape;
}

/* In the group's units. If a float cannot hold it, this is one that no value reaches. */
INLINE float threshold_of(const group *g)
{
    int half = g->exponent / 2;
    double exact = g->parameters->value[0] * double_power(-half) * double_power(half - g->exponent);
    return exact >= 0x1p-149 && exact <= FLT_MAX ? (float)exact : FLT_MAX;
}

INLINE void pack(encoder *e, const group *g, unsigned b, block x, uint8_t *encoded)
{
    (void)e;
    float terms = (float)g->terms;
    /* Adding up thresholds rounds, and must not lose one of them. */
    float rounding = (terms * terms - 1) * 0x1p-23F;
    floats slack = f_splat(rounding < 0.25F ? rounding : 0.25F);
    floats threshold = f_splat(threshold_of(g));
    codes c;
    EACH_ROW (r) {
        words size = f_magnitude(x.row[r]);
        words finite = w_above(w_splat(INFINITY_BITS), size);
        floats held = f_add(f_div(w_as_floats(w_and(size, finite)), threshold), slack);
        words whole = round_down(f_min(held, f_splat(terms)));
        words negative = w_above(w_splat(0), f_bits(x.row[r]));
        words count = w_sub(w_xor(whole, negative), negative);
        c.row[r] = w_add(w_select(finite, count, w_splat(g->terms + 1)), w_splat(g->terms));
    }
    record shape = record_for(g->terms);
    codes_store(encoded + codes_at(shape, b), c, shape.width);
}

INLINE block unpack(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    (void)d;
    record shape = record_for(g->terms);
    codes c = codes_load(encoded + codes_at(shape, b), shape.width);
    float threshold = threshold_of(g);
    block x;
    EACH_ROW (r) {
        words count = w_sub(c.row[r], w_splat(g->terms));
        words value = f_bits(f_scale(w_to_floats(count), threshold));
        x.row[r] =
            w_as_floats(w_select(w_above(count, w_splat(g->terms)), w_splat(NAN_BITS), value));
    }
    return x;
}

#include <hvd/driver.h>

DEFINE_CODEC_KERNEL(tbq)

#ifdef TARGET_SCALAR

static size_t group_bytes(const hvd_parameters *parameters, size_t blocks, int terms)
{
    (void)parameters;
    return records_bytes(record_for(terms), blocks);
}

/* Values under the threshold are lost whole. */
static double limit(const hvd_parameters *parameters, size_t blocks)
{
    (void)parameters, (void)blocks;
    return 1;
}

DECLARE_KERNELS(hvd_codec_kernel, tbq);

const hvd_codec codec_tbq = {
    .name = "tbq",
    .summary = "plus or minus a fixed threshold where a value reaches it, else zero",
    .parameters = {{"threshold", "in the units of the values sent", HVD_NUMBER, 1e-300, 1e300, 0.5,
                    .required = true}},
    .feedback = true,
    .group_bytes = group_bytes,
    .limit = limit,
    .kernels = KERNELS(tbq),
};

#endif
