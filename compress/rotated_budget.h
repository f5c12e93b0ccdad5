/* All of q and q-trellis but the coding of a block: a group's bits go where its energy is. */
#ifndef COMPRESS_ROTATED_BUDGET_H
#define COMPRESS_ROTATED_BUDGET_H

#include "compress/codec.h"
#include "compress/rotated_block.h"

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
    double bits = g->parameters->value[0];
    bool zeros = false;
    words offsets = w_splat(0);
    EACH_BATCH (b, g) {
        if (bits < 3)
            drop_offsets_beside_zeros(e, g, b);
        offsets = w_add(offsets, has_offset(e, g, b));
        zeros |= key_batch(e, g, b, energy_bits(e, g, b));
    }

    unsigned least = (unsigned)(bits >= 2) + (unsigned)(bits >= 4);
    uint32_t budget = budget_bytes(bits, g->blocks) - lanes_in(offsets) * WORD;
    uint32_t threshold =
        (1U << KEY_BITS) - 1; /* above every key; lowered as far as the budget allows */
    NOT_UNROLLED
    for (uint32_t step = 1U << (KEY_BITS - 1), bytes = 0; step > 0 && bytes != budget; step /= 2) {
        bytes = bytes_at(e, g, threshold - step, least, zeros);
        threshold -= bytes <= budget ? step : 0;
    }

    uint32_t used = first_word(g);
    EACH_BATCH (b, g)
        place_batch(e, g, b, width_for(w_load(&e->key[b]), threshold, least), &used);
    e->words_used = used;
}

INLINE void seal(encoder *e, const group *g, uint8_t *encoded)
{
    write_headers(e, g, encoded, group_end(g));
}

INLINE void unseal(decoder *d, const group *g, const uint8_t *encoded)
{
    read_headers(d, g, encoded, group_end(g));
}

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

#define BUDGET_PARAMETERS                                                          \
    {                                                                              \
        {                                                                          \
            "bits", "bits a value, fractions too", HVD_NUMBER, 1, 8, 4, true, NULL \
        }                                                                          \
    }

/* Sent all at once, a residual doubles the power of the noise, and Adam then takes shorter steps.
 */
#define BUDGET_EXTRAS \
    .shows_overflow = shows_overflow, .feedback_if_named = feedback_if_named, .deferred = 0.75

#endif

#endif
