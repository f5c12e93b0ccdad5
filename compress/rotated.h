/* What the q codecs share: all but the choice of widths. Each block is rotated until it looks
 * Gaussian, and quantised.
 *
 * A block's width is its bits per value. A unit is the 16 bytes that one bit of width takes.
 * A group is a 24-bit header per block, then each block's codes; docs/codecs/q.md has the format.
 */
#ifndef COMPRESS_ROTATED_H
#define COMPRESS_ROTATED_H

#include <hvd/codes.h>
#include <hvd/stages.h>

#define KEEPS_NON_FINITE

/* Squares cannot overflow, and most blocks' squares do not vanish. */
enum { PEAK_LOW = -30, PEAK_HIGH = 48 };

enum {
    MAX_WIDTH = 14,
    NOT_FINITE = 15, /* in place of a width */
    HEADER_BITS = 24,
    SCALE_BITS = 20,
    SCALE_DROPPED = 12, /* mantissa bits that a header's scale lacks */
    SCALE_BIAS = 128,   /* its exponent field is a float's plus this */
    FAINT = 96,         /* a block whose squares would vanish is worked on times 2^FAINT */
    TURN_BITS = 9,      /* a key's low bits, which break ties */
    WIDTH_SHIFT = 17    /* a key rises by 2^WIDTH_SHIFT when a block's rms doubles */
};

/* A cubic each way stands in for a table of Lloyd-Max levels. For a unit Gaussian y, held within
 * `reach`, the code is y (to_1 + to_3 y^2) rounded to a half-integer u; its level is
 * u (from_1 + from_3 u^2). The numbers minimise the squared error, which is given beside them. */
typedef struct compander {
    float reach, to_1, to_3, from_1, from_3, middle;
} compander;

CONSTANT compander companders[MAX_WIDTH + 1] = {
    {0, 0, 0, 0, 0, 0},
    {0.4F, 1.25F, 0, 1.59577F, 0, 0.5F},                                /* 0.363 */
    {1.53639F, 1.04801F, -0.0303756F, 0.892887F, 0.0506925F, 1.5F},     /* 0.117 */
    {2.60676F, 2.01398F, -0.0987928F, 0.474517F, 0.0112695F, 3.5F},     /* 0.0347 */
    {2.86151F, 3.5621F, -0.114934F, 0.269453F, 1.45304e-3F, 7.5F},      /* 0.0100 */
    {3.19018F, 6.22168F, -0.133928F, 0.157182F, 1.57946e-4F, 15.5F},    /* 2.98e-3 */
    {3.51113F, 10.9916F, -0.163861F, 0.0899666F, 1.71807e-5F, 31.5F},   /* 8.92e-4 */
    {3.80009F, 19.6511F, -0.203657F, 0.0506123F, 1.85702e-6F, 63.5F},   /* 2.65e-4 */
    {4.06931F, 35.5686F, -0.255837F, 0.028042F, 1.98651e-7F, 127.5F},   /* 7.80e-5 */
    {4.3265F, 65.1283F, -0.324468F, 0.0153356F, 2.09882e-8F, 255.5F},   /* 2.26e-5 */
    {4.57536F, 120.475F, -0.414662F, 8.29572e-3F, 2.18616e-9F, 511.5F}, /* 6.47e-6 */
    {4.81768F, 224.809F, -0.53264F, 4.44703e-3F, 2.24127e-10F, 1023.5F},
    {5.05427F, 422.628F, -0.686021F, 2.36586e-3F, 2.25892e-11F, 2047.5F},
    {5.2855F, 799.555F, -0.884126F, 1.25063e-3F, 2.23694e-12F, 4095.5F},
    {5.51135F, 1520.88F, -1.13859F, 6.57496e-4F, 2.17672e-13F, 8191.5F},
};

/* A place says where a block's codes start, in units, and how to read them. */
enum { PLACE_WIDTH = 15, PLACE_FAINT = 16, PLACE_SHIFT = 5 };

typedef struct allotment {
    float energy[GROUP_BLOCKS]; /* negated if the block is faint */
    uint32_t key[GROUP_BLOCKS];
    uint32_t place[GROUP_BLOCKS];
    float gain[GROUP_BLOCKS];    /* makes the rotated block's rms 1 */
    float divisor[GROUP_BLOCKS]; /* the scale is 1 / (gain * divisor) */
    uint32_t units_used;
} allotment;

typedef struct decoder {
    uint32_t place[GROUP_BLOCKS];
    float scale[GROUP_BLOCKS];
} decoder;

/* The group steps take 32 blocks at a time, one to a lane. */
#define EACH_BATCH(b, g) for (unsigned b = 0; (b) < (g)->blocks; (b) += LANES)

EVERYWHERE size_t header_bytes(size_t blocks)
{
    return (blocks + LANES - 1) / LANES * LANES * HEADER_BITS / 8;
}

INLINE uint32_t first_unit(const group *g)
{
    return (uint32_t)header_bytes(g->blocks) / UNIT;
}

/* ---- The rotation -------------------------------------------------------------------------- */

INLINE block flip_signs(block x, const group *g, unsigned b)
{
    EACH_ROW (r)
        x.row[r] = f_flip(x.row[r], random_bits(g->seed, g->position + b, r));
    return x;
}

/* Walsh-Hadamard, not normalised: applied twice, it multiplies by 128. Two rows go side by side,
 * so that one's stage fills the other's latency; four would not fit a CPU's registers. */
INLINE block transform(block x)
{
    UNROLLED
    for (unsigned r = 0; r < ROWS; r += 2) {
        UNROLLED
        for (unsigned stage = 0; stage < 3; stage++) {
            x.row[r] = f_butterfly(x.row[r], 1U << stage);
            x.row[r + 1] = f_butterfly(x.row[r + 1], 1U << stage);
        }
        x.row[r] = f_butterfly(f_butterfly(x.row[r], 8), 16);
        x.row[r + 1] = f_butterfly(f_butterfly(x.row[r + 1], 8), 16);
    }
    floats sum_01 = f_add(x.row[0], x.row[1]), difference_01 = f_sub(x.row[0], x.row[1]);
    floats sum_23 = f_add(x.row[2], x.row[3]), difference_23 = f_sub(x.row[2], x.row[3]);
    block y = {{f_add(sum_01, sum_23), f_add(difference_01, difference_23), f_sub(sum_01, sum_23),
                f_sub(difference_01, difference_23)}};
    return y;
}

/* ---- Codes --------------------------------------------------------------------------------- */

INLINE floats level_of(words code, float middle, float from_1, float from_3)
{
    floats u = f_sub(w_to_floats(code), f_splat(middle));
    return f_mul(u, f_fma(f_mul(u, u), f_splat(from_3), f_splat(from_1)));
}

INLINE uint32_t codes_offset(uint32_t place)
{
    return (place >> PLACE_SHIFT) * UNIT;
}

/* Lays a batch of blocks end to end from *units on. */
INLINE words places_for(words width, words faint, uint32_t *units)
{
    words size = w_and(width, w_above(w_splat(NOT_FINITE), width));
    words start = w_add(w_sub(w_scan(size), size), w_splat(*units));
    *units += w_sum(size);
    return w_or(w_left(start, PLACE_SHIFT), w_or(width, w_mask(faint, PLACE_FAINT)));
}

/* ---- Encoding ------------------------------------------------------------------------------ */

INLINE void weigh_block(allotment *e, unsigned b, block x)
{
    float energy = block_energy(x);
    if (RARELY(energy < 0x1p-100F))
        energy = -block_energy(block_scale(x, float_power(FAINT)));
    e->energy[b] = energy;
}

/* Zero for the lanes past the group's end. */
INLINE words energy_bits(const allotment *e, const group *g, unsigned b)
{
    return w_and(w_load(&e->energy[b]), w_above(w_splat(g->blocks - b), w_index()));
}

INLINE words is_faint(words energy)
{
    return w_above(w_splat(0), energy);
}

INLINE words is_finite(words energy)
{
    return w_above(w_splat(INFINITY_BITS), w_mask(energy, MAGNITUDE_BITS));
}

/* A float's bits are nearly its logarithm. No two keys end alike, so as the threshold falls the
 * widths grow one at a time, and a budget is met exactly. Blocks without codes get the key 0. */
INLINE words key_for(words energy, const group *g, unsigned b)
{
    words size = w_mask(energy, MAGNITUDE_BITS);
    words lifted = w_select(is_faint(energy), w_splat(0), w_splat(2 * FAINT << 7));
    words level = w_add(w_right(size, 16), lifted);
    words turn =
        w_mul(w_add(w_index(), w_splat(b + scramble(g->seed ^ g->position))), w_splat(317));
    words key = w_or(w_left(level, TURN_BITS), w_mask(turn, (1U << TURN_BITS) - 1));
    return w_and(key, w_and(w_above(size, w_splat(0)), is_finite(energy)));
}

INLINE words width_for(words key, uint32_t threshold, unsigned least)
{
    words height = w_max(w_sub(key, w_splat(threshold)), w_splat(least << WIDTH_SHIFT));
    return w_min(w_right(height, WIDTH_SHIFT), w_min(key, w_splat(MAX_WIDTH)));
}

/* Gives a batch its widths, and its places from *units on. */
INLINE void place_batch(allotment *e, const group *g, unsigned b, words width, uint32_t *units)
{
    words energy = energy_bits(e, g, b);
    width = w_select(is_finite(energy), width, w_splat(NOT_FINITE));
    w_store(&e->place[b], places_for(width, is_faint(energy), units));
    floats norm = f_sqrt(w_as_floats(w_mask(energy, MAGNITUDE_BITS)));
    f_store(&e->gain[b], f_div(f_splat(1), norm));
    f_store(&e->divisor[b], f_splat(1));
}

/* If the block gets codes, and `miss` is not NULL, leaves there its relative squared error. */
INLINE void pack_block(allotment *e, const group *g, unsigned b, block x, uint8_t *encoded,
                       float *miss)
{
    uint32_t place = e->place[b];
    unsigned width = place & PLACE_WIDTH;
    if (RARELY(width == 0 || width == NOT_FINITE))
        return;
    if (RARELY(place & PLACE_FAINT))
        x = block_scale(x, float_power(FAINT));
    block y = transform(flip_signs(block_scale(x, e->gain[b]), g, b));

    const compander *c = &companders[width];
    codes code;
    EACH_ROW (r) {
        floats held = f_clamp(y.row[r], c->reach);
        floats slope = f_fma(f_mul(held, held), f_splat(c->to_3), f_splat(c->to_1));
        code.row[r] = f_round(f_fma(held, slope, f_splat(c->middle)));
    }
    /* A loop of its own: chained to the one above, a row outlasts what a CPU can look ahead. */
    block levels;
    floats overlap = f_splat(0);
    EACH_ROW (r) {
        levels.row[r] = level_of(code.row[r], c->middle, c->from_1, c->from_3);
        overlap = f_fma(y.row[r], levels.row[r], overlap);
    }
    /* With |y|^2 = BLOCK, a scale of |y|^2 / <y, levels> makes the decoded block nearly unbiased.
     * Feedback needs one that contracts instead: <y, levels> / |levels|^2. */
    float along = f_sum(overlap);
    float divisor = g->parameters->feedback ? BLOCK * block_energy(levels) / along : along;
    e->divisor[b] = divisor;
    codes_store(encoded + codes_offset(place), code, width);
    if (miss) {
        EACH_ROW (r)
            y.row[r] = f_fma(levels.row[r], f_splat(-BLOCK / divisor), y.row[r]);
        *miss = block_energy(y) / BLOCK;
    }
}

INLINE void write_headers(const allotment *e, const group *g, uint8_t *encoded)
{
    EACH_BATCH (b, g) {
        words place = w_load(&e->place[b]);
        words width = w_mask(place, PLACE_WIDTH);
        floats scale = f_div(f_splat(1), f_mul(f_load(&e->gain[b]), f_load(&e->divisor[b])));
        words field =
            w_right(w_add(f_bits(scale), w_splat(1U << (SCALE_DROPPED - 1))), SCALE_DROPPED);
        words bias = w_select(w_above(w_mask(place, PLACE_FAINT), w_splat(0)),
                              w_splat(SCALE_BIAS - FAINT), w_splat(SCALE_BIAS));
        field = w_add(field, w_left(bias, 23 - SCALE_DROPPED));
        words coded = w_and(w_above(width, w_splat(0)), w_above(w_splat(NOT_FINITE), width));
        w_pack(encoded + header_bytes(b), w_or(w_left(width, SCALE_BITS), w_and(field, coded)),
               HEADER_BITS);
    }
}

/* ---- Decoding ------------------------------------------------------------------------------ */

/* The codes stop short of unit `end`. */
INLINE void read_headers(decoder *d, const group *g, const uint8_t *encoded, uint32_t end)
{
    uint32_t units = first_unit(g);
    EACH_BATCH (b, g) {
        words header = w_unpack(encoded + header_bytes(b), HEADER_BITS);
        words field = w_mask(header, (1U << SCALE_BITS) - 1);
        words faint = w_above(w_splat((SCALE_BIAS + 127 - 60) << (23 - SCALE_DROPPED)), field);
        words bias = w_select(faint, w_splat(SCALE_BIAS - FAINT), w_splat(SCALE_BIAS));
        w_store(&d->scale[b], w_sub(w_left(field, SCALE_DROPPED), w_left(bias, 23)));
        words place = places_for(w_right(header, SCALE_BITS), faint, &units);
        /* Damaged headers must not lead outside the group. */
        w_store(&d->place[b], units <= end ? place : w_splat(NOT_FINITE));
    }
}

INLINE block unpack_block(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    uint32_t place = d->place[b];
    unsigned width = place & PLACE_WIDTH;
    if (RARELY(width == 0 || width == NOT_FINITE))
        return block_splat(width ? float_of(NAN_BITS) : 0);

    codes code = codes_load(encoded + codes_offset(place), width);
    const compander *c = &companders[width];
    block y;
    EACH_ROW (r)
        y.row[r] =
            level_of(code.row[r], c->middle, c->from_1 * d->scale[b], c->from_3 * d->scale[b]);
    block x = flip_signs(transform(y), g, b);
    return RARELY(place & PLACE_FAINT) ? block_scale(x, float_power(-FAINT)) : x;
}

#endif
