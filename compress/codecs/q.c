/* q1 .. q8: rotated blocks, with a group's bits spent where its energy is. */
#include "compress/codec.h"
#include "compress/rotated.h"

typedef allotment encoder;

/* For all but the headers. */
EVERYWHERE uint32_t budget_bytes(double bits, size_t blocks)
{
    double bytes = (bits * UNIT - HEADER_BITS / 8.0) * (double)blocks;
    return ((uint32_t)bytes + UNIT - 1) / UNIT * UNIT;
}

INLINE uint32_t group_end(const group *g)
{
    return first_word(g) * WORD + budget_bytes(g->parameters->value[0], g->blocks);
}

INLINE float peak_bound(const encoder *e, const group *g)
{
    return largest_norm(e, g);
}

INLINE void analyse(encoder *e, unsigned b, block x)
{
    weigh_block(e, b, x);
}

INLINE uint32_t bytes_at(const encoder *e, const group *g, uint32_t threshold, unsigned least,
                         bool zeros)
{
    words total = w_splat(0);
    if (!zeros) {
        EACH_BATCH (b, g)
            total = w_add(total, width_for(w_load(&e->key[b]), threshold, least));
        return w_sum(total) * UNIT;
    }
    EACH_BATCH (b, g) {
        words width = width_for(w_load(&e->key[b]), threshold, least);
        words outline = w_load(&e->outline[b]);
        total = w_add(total, w_left(outlined_words(outline, width), 2));
        total = w_add(total, w_min(w_min(outline_fields(outline, OUTLINE_TAG), width), w_splat(1)));
    }
    return w_sum(total);
}

INLINE void allot(encoder *e, const group *g)
{
    bool zeros = false;
    EACH_BATCH (b, g)
        zeros |= key_batch(e, g, b, energy_bits(e, g, b));

    double bits = g->parameters->value[0];
    unsigned least = (unsigned)(bits >= 2) + (unsigned)(bits >= 4);
    uint32_t budget = budget_bytes(bits, g->blocks);
    uint32_t threshold = (1U << 25) - 1; /* above every key; lowered as far as the budget allows */
    NOT_UNROLLED
    for (uint32_t step = 1U << 24, bytes = 0; step > 0 && bytes != budget; step /= 2) {
        bytes = bytes_at(e, g, threshold - step, least, zeros);
        threshold -= bytes <= budget ? step : 0;
    }

    uint32_t used = first_word(g);
    bool unusual = false;
    EACH_BATCH (b, g)
        unusual |= place_batch(e, g, b, width_for(w_load(&e->key[b]), threshold, least), &used);
    e->words_used = used;
    e->plain = !unusual;
}

APART void pack(encoder *e, const group *g, unsigned b, block x, uint8_t *encoded)
{
    pack_block(e, g, b, x, encoded, NULL, false);
}

INLINE void pack_plain(encoder *e, const group *g, unsigned b, block x, uint8_t *encoded)
{
    pack_block(e, g, b, x, encoded, NULL, true);
}

INLINE void seal(encoder *e, const group *g, uint8_t *encoded)
{
    write_headers(e, g, encoded, group_end(g));
}

INLINE void unseal(decoder *d, const group *g, const uint8_t *encoded)
{
    read_headers(d, g, encoded, group_end(g));
}

APART block unpack(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    return unpack_block(d, g, b, encoded, false);
}

INLINE block unpack_plain(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    return unpack_block(d, g, b, encoded, true);
}

#include <hvd/driver.h>

DEFINE_CODEC_KERNEL(q)

#ifdef TARGET_SCALAR

static size_t group_bytes(const hvd_parameters *parameters, size_t blocks, int terms)
{
    (void)terms;
    return header_bytes(blocks) + budget_bytes(parameters->value[0], blocks);
}

static bool feedback_if_named(const hvd_parameters *parameters)
{
    return parameters->value[0] <= 3;
}

/* With fewer bits, whole blocks are dropped. */
static bool shows_overflow(const hvd_parameters *parameters)
{
    return parameters->value[0] >= 2;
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
    .extras = &(const codec_extras){.shows_overflow = shows_overflow,
                                    .feedback_if_named = feedback_if_named},
};

#endif
