/* q1 .. q8: rotated blocks, with a group's bits spent where its energy is. */
#include "compress/codec.h"
#include "compress/rotated.h"

typedef allotment encoder;

EVERYWHERE uint32_t budget_units(double bits, size_t blocks)
{
    double bytes = (bits * UNIT - HEADER_BITS / 8.0) * (double)blocks;
    return ((uint32_t)bytes + UNIT - 1) / UNIT;
}

INLINE uint32_t end_unit(const group *g)
{
    return first_unit(g) + budget_units(g->parameters->value[0], g->blocks);
}

INLINE void analyse(encoder *e, unsigned b, block x)
{
    weigh_block(e, b, x);
}

INLINE void allot(encoder *e, const group *g)
{
    EACH_BATCH (b, g)
        w_store(&e->key[b], key_for(energy_bits(e, g, b), g, b));

    double bits = g->parameters->value[0];
    unsigned least = (unsigned)(bits >= 2) + (unsigned)(bits >= 4);
    uint32_t budget = budget_units(bits, g->blocks);
    uint32_t threshold = (1U << 25) - 1; /* above every key; lowered as far as the budget allows */
    for (uint32_t step = 1U << 24; step > 0; step /= 2) {
        words units = w_splat(0);
        EACH_BATCH (b, g)
            units = w_add(units, width_for(w_load(&e->key[b]), threshold - step, least));
        threshold -= w_sum(units) <= budget ? step : 0;
    }

    uint32_t units = first_unit(g);
    EACH_BATCH (b, g)
        place_batch(e, g, b, width_for(w_load(&e->key[b]), threshold, least), &units);
    e->units_used = units;
}

INLINE void pack(encoder *e, const group *g, unsigned b, block x, uint8_t *encoded)
{
    pack_block(e, g, b, x, encoded, NULL);
}

INLINE void seal(encoder *e, const group *g, uint8_t *encoded)
{
    write_headers(e, g, encoded);
    for (size_t unit = e->units_used, end = end_unit(g); unit < end; unit++)
        w_store4(encoded + unit * UNIT, w_splat(0));
}

INLINE void unseal(decoder *d, const group *g, const uint8_t *encoded)
{
    read_headers(d, g, encoded, end_unit(g));
}

INLINE block unpack(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    return unpack_block(d, g, b, encoded);
}

#include <hvd/driver.h>

DEFINE_CODEC_KERNEL(q)

#ifdef TARGET_SCALAR

static size_t group_bytes(const hvd_parameters *parameters, size_t blocks, int terms)
{
    (void)terms;
    return header_bytes(blocks) + (size_t)budget_units(parameters->value[0], blocks) * UNIT;
}

static bool feedback_if_named(const hvd_parameters *parameters)
{
    return parameters->value[0] <= 3;
}

/* For blocks that rotate into Gaussians. Equal energies are the worst case: they mix the two widths
 * around the mean width. */
static double limit(const hvd_parameters *parameters, size_t blocks)
{
    static const double unbiased_error[] = {1,       0.571,   0.133,   0.0360, 0.0101,
                                            2.99e-3, 8.93e-4, 2.65e-4, 7.80e-5};
    double width = parameters->value[0] - (double)HEADER_BITS / BLOCK;
    int below = (int)width;
    double upper_share = width - below;
    double expected =
        (1 - upper_share) * unbiased_error[below] + upper_share * unbiased_error[below + 1];
    /* One value clipped far out in the tail weighs on a call of few blocks. */
    return 1.25 * expected + (expected + 0.02) / (double)blocks;
}

DECLARE_KERNELS(hvd_codec_kernel, q);

const hvd_codec codec_q = {
    .name = "q",
    .summary = "rotated blocks, with bits spent where the energy is",
    .parameters = {{"bits", "bits a value, fractions too", HVD_NUMBER, 1, 8, 4, true, NULL}},
    .group_bytes = group_bytes,
    .limit = limit,
    .kernels = KERNELS(q),
    .extras = &(const codec_extras){.feedback_if_named = feedback_if_named},
};

#endif
