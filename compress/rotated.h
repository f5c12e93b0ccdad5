/* What the q codecs share: all but the choice of widths. Each block is rotated until it looks
 * Gaussian, and quantised.
 *
 * A block's width is its bits per value. A group is a 24-bit header per block, then each block's
 * codes and its map of zeros, and from the end backwards their tags. docs/formats.md has the
 * format. */
#ifndef COMPRESS_ROTATED_H
#define COMPRESS_ROTATED_H

#include "compress/rotated_zeros.h"

#include <hvd/stages.h>
#include <math.h>

#define KEEPS_NON_FINITE
#define SPREADS_ERRORS
#define HAS_PLAIN_STAGES
#define BOUNDS_PEAK

/* Squares cannot overflow, and most blocks' squares do not vanish. */
enum { PEAK_LOW = -30, PEAK_HIGH = 48 };

enum {
    MAX_WIDTH = 14,
    NOT_FINITE = 15, /* in place of a width */
    HEADER_BITS = 24,
    WIDTH_AT = 20,
    HAS_TAG = 1 << 19,  /* in a header; the scale has the bits below */
    SCALE_DROPPED = 12, /* mantissa bits that a header's scale lacks */
    SCALE_BIAS = 43,    /* its exponent field is a float's plus this */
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

/* A place says where a block starts, in words, and how to read it. */
enum {
    PLACE_WIDTH = 15,
    PLACE_FAINT = 16,
    PLACE_ZEROS = 32,
    PLACE_MAPPED = 64,                                        /* it has more zeros than one */
    PLACE_SHORT = 128,                                        /* it sends fewer than four rows */
    PLACE_UNUSUAL = PLACE_FAINT | PLACE_MAPPED | PLACE_SHORT, /* a plain group has none of these */
    PLACE_SHIFT = 8
};

typedef struct allotment {
    float energy[GROUP_BLOCKS];     /* negated if the block is faint */
    uint32_t outline[GROUP_BLOCKS]; /* just the tag, until the keys are made */
    uint32_t key[GROUP_BLOCKS];
    uint32_t place[GROUP_BLOCKS];
    float gain[GROUP_BLOCKS];    /* makes the rotated block's rms 1 */
    float divisor[GROUP_BLOCKS]; /* the scale is 1 / (gain * divisor) */
    uint32_t words_used;
    bool plain;
} allotment;

typedef struct decoder {
    uint32_t place[GROUP_BLOCKS];
    uint32_t outline[GROUP_BLOCKS]; /* only with PLACE_ZEROS */
    float scale[GROUP_BLOCKS];
    bool plain;
} decoder;

/* The group steps take 32 blocks at a time, one to a lane. */
#define EACH_BATCH(b, g) for (unsigned b = 0; (b) < (g)->blocks; (b) += LANES)

EVERYWHERE size_t header_bytes(size_t blocks)
{
    return (blocks + LANES - 1) / LANES * LANES * HEADER_BITS / 8;
}

INLINE uint32_t first_word(const group *g)
{
    return (uint32_t)header_bytes(g->blocks) / WORD;
}

/* ---- The rotation -------------------------------------------------------------------------- */

INLINE block flip_signs(block x, const group *g, unsigned b)
{
    EACH_ROW (r)
        x.row[r] = f_flip(x.row[r], random_bits(g->seed, g->position + b, r));
    return x;
}

/* There is no Hadamard matrix of order 3. This is a reflection, times the root of 3. */
INLINE block mix_three_rows(block x)
{
    floats sum = f_scale(f_add(f_add(x.row[0], x.row[1]), x.row[2]), 1.15470054F);
    EACH_ROW (r)
        x.row[r] = f_fma(x.row[r], f_splat(-1.73205081F), sum);
    return x;
}

/* Walsh-Hadamard over the first `rows`, whose followers are zeros and come out undefined. It is not
 * normalised: applied twice, it multiplies by the number of values. Two rows go side by side, so
 * that one's stage fills the other's latency; four would not fit a CPU's registers. */
INLINE block transform(block x, unsigned rows)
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
    if (rows == 3)
        return mix_three_rows(x);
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

INLINE uint32_t block_offset(uint32_t place)
{
    return (place >> PLACE_SHIFT) * WORD;
}

INLINE words has_codes(words width)
{
    return w_and(w_above(width, w_splat(0)), w_above(w_splat(NOT_FINITE), width));
}

/* The flags of a place that are about zeros. A block without codes has none, and no tag. */
INLINE words zero_flags(words outline, words width)
{
    words tagged = w_above(w_min(outline_fields(outline, OUTLINE_TAG), width), w_splat(0));
    words is_short = w_above(w_splat(ROWS), rows_sent(outline, width));
    words mapped = w_above(outline_fields(outline, OUTLINE_MAP), w_splat(0));
    words more = w_or(w_mask(mapped, PLACE_MAPPED), w_mask(is_short, PLACE_SHORT));
    return w_and(tagged, w_or(w_splat(PLACE_ZEROS), more));
}

/* Only a thin block is short with four rows. */
INLINE unsigned short_rows(unsigned rows)
{
    return rows < ROWS ? rows : ROWS - 1;
}

/* Lays a batch of blocks end to end from word *used on. `flags` are their places' low bits. */
INLINE words places_for(words size, words flags, uint32_t *used)
{
    words start = w_add(w_sub(w_scan(size), size), w_splat(*used));
    *used += w_sum(size);
    return w_or(w_left(start, PLACE_SHIFT), flags);
}

/* How many lanes a mask has. Each is all ones, which is -1. */
INLINE uint32_t lanes_in(words mask)
{
    return 0 - w_sum(mask);
}

/* Where a batch's tags are, after `earlier` ones, in a group that ends at byte `end`. */
INLINE words tag_places(words tagged, uint32_t earlier, uint32_t end)
{
    return w_add(w_scan(tagged), w_splat(end - earlier)); /* the scan counts down */
}

/* ---- Encoding ------------------------------------------------------------------------------ */

INLINE void weigh_block(allotment *e, unsigned b, block x)
{
    e->outline[b] = RARELY(has_zero(x)) ? tag_of(zeros_of(x)) : 0;
    float energy = block_energy(x);
    if (RARELY(energy < 0x1p-100F))
        energy = -block_energy(block_scale(x, float_power(FAINT)));
    e->energy[b] = energy;
}

/* Zero for the lanes past the group's end. */
INLINE words batch_load(const void *from, const group *g, unsigned b)
{
    return w_and(w_load(from), w_above(w_splat(g->blocks - b), w_index()));
}

INLINE words energy_bits(const allotment *e, const group *g, unsigned b)
{
    return batch_load(&e->energy[b], g, b);
}

INLINE words is_faint(words energy)
{
    return w_above(w_splat(0), energy);
}

INLINE words is_finite(words energy)
{
    return w_above(w_splat(INFINITY_BITS), w_mask(energy, MAGNITUDE_BITS));
}

/* No value exceeds its block's norm, which is rounded up here. Faint blocks count as zeros. */
INLINE float largest_norm(const allotment *e, const group *g)
{
    words largest = w_splat(0);
    EACH_BATCH (b, g) {
        words energy = energy_bits(e, g, b);
        largest = w_max(largest, w_select(is_finite(energy), energy, w_splat(INFINITY_BITS)));
    }
    return sqrtf(float_of(w_largest(largest))) * 1.001F;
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

/* Gives a batch its outlines and its keys. Returns whether any block in it has zeros. */
INLINE bool key_batch(allotment *e, const group *g, unsigned b, words energy)
{
    words tag = batch_load(&e->outline[b], g, b);
    bool zeros = w_any(w_above(tag, w_splat(0)));
    words outline = w_splat(ROWS << OUTLINE_ROWS);
    if (RARELY(zeros)) {
        outline = outline_for(tag);
        energy = f_bits(f_mul(w_as_floats(energy), outlined_weight(outline)));
    }
    w_store(&e->outline[b], outline);
    w_store(&e->key[b], key_for(energy, g, b));
    return zeros;
}

INLINE words width_for(words key, uint32_t threshold, unsigned least)
{
    words height = w_max(w_sub(key, w_splat(threshold)), w_splat(least << WIDTH_SHIFT));
    return w_min(w_right(height, WIDTH_SHIFT), w_min(key, w_splat(MAX_WIDTH)));
}

INLINE bool any_unusual(words place)
{
    return w_any(w_and(w_above(w_mask(place, PLACE_UNUSUAL), w_splat(0)),
                       has_codes(w_mask(place, PLACE_WIDTH))));
}

/* Gives a batch its widths, and its places from word *used on. Returns any_unusual. */
INLINE bool place_batch(allotment *e, const group *g, unsigned b, words width, uint32_t *used)
{
    words energy = energy_bits(e, g, b);
    words outline = w_load(&e->outline[b]);
    words flags = w_or(w_mask(is_faint(energy), PLACE_FAINT),
                       w_select(is_finite(energy), width, w_splat(NOT_FINITE)));
    words size = w_left(width, 2);
    if (RARELY(w_any(w_above(outline_fields(outline, OUTLINE_TAG), w_splat(0))))) {
        flags = w_or(flags, zero_flags(outline, width));
        size = outlined_words(outline, width);
    }
    w_store(&e->place[b], places_for(size, flags, used));
    floats norm = f_sqrt(w_as_floats(w_mask(energy, MAGNITUDE_BITS)));
    f_store(&e->gain[b], f_div(f_splat(1), norm));
    f_store(&e->divisor[b], f_splat(1));
    return any_unusual(flags);
}

/* <y, levels>. With |y|^2 the number of values, a scale of |y|^2 over this makes the decoded block
 * nearly unbiased. The levels themselves are never made, which shortens a CPU's chain of work. */
INLINE float overlap_of(block y, codes code, const compander *c)
{
    floats overlap = f_splat(0);
    EACH_ROW (r) {
        floats u = f_sub(w_to_floats(code.row[r]), f_splat(c->middle));
        floats slope = f_fma(f_mul(u, u), f_splat(c->from_3), f_splat(c->from_1));
        overlap = f_fma(f_mul(u, y.row[r]), slope, overlap);
    }
    return f_sum(overlap);
}

/* The same for any rows, unless the scale has to contract: it is then <y, levels> / |levels|^2.
 * Feedback needs that, and so does a thin block whose energy is mostly in the row that it omits. */
INLINE float divisor_by_levels(block y, codes code, const compander *c, unsigned rows,
                               unsigned sent, bool feedback, float *miss)
{
    block levels;
    floats overlap = f_splat(0);
    EACH_ROW (r) {
        levels.row[r] =
            r < sent ? level_of(code.row[r], c->middle, c->from_1, c->from_3) : f_splat(0);
        overlap = f_fma(y.row[r], levels.row[r], overlap);
    }
    float length = (float)(rows * LANES), along = f_sum(overlap);
    bool lopsided = sent < rows && along < LANES;
    along = lopsided && along < 1 ? 1 : along;
    float divisor = feedback || lopsided ? length * block_energy(levels) / along : along;
    if (miss) {
        EACH_ROW (r)
            y.row[r] =
                r < rows ? f_fma(levels.row[r], f_splat(-length / divisor), y.row[r]) : f_splat(0);
        *miss = block_energy(y) / length;
    }
    return divisor;
}

/* Rotates the first `rows`, and quantises `sent` of them. */
INLINE void pack_rows(allotment *e, const group *g, unsigned b, block x, unsigned rows,
                      unsigned sent, uint8_t *to, float *miss)
{
    unsigned width = e->place[b] & PLACE_WIDTH;
    block y = transform(flip_signs(block_scale(x, e->gain[b]), g, b), rows);

    const compander *c = &companders[width];
    codes code;
    EACH_ROW (r) {
        floats held = f_clamp(y.row[r], c->reach);
        floats slope = f_fma(f_mul(held, held), f_splat(c->to_3), f_splat(c->to_1));
        code.row[r] = f_round(f_fma(held, slope, f_splat(c->middle)));
    }
    e->divisor[b] = g->parameters->feedback || miss || sent < ROWS
                        ? divisor_by_levels(y, code, c, rows, sent, g->parameters->feedback, miss)
                        : overlap_of(y, code, c);
    if (sent == ROWS)
        codes_store(to, code, width);
    else
        short_codes_store(to, code, sent, width);
}

/* If the block gets codes, and `miss` is not NULL, leaves there its relative squared error. */
INLINE void pack_block(allotment *e, const group *g, unsigned b, block x, uint8_t *encoded,
                       float *miss, bool plain)
{
    uint32_t place = e->place[b], flags = plain ? place & ~PLACE_UNUSUAL : place;
    unsigned width = place & PLACE_WIDTH;
    if (RARELY(width == 0 || width == NOT_FINITE))
        return;
    if (RARELY(flags & PLACE_FAINT))
        x = block_scale(x, float_power(FAINT));
    uint8_t *to = encoded + block_offset(place);
    unsigned rows =
        flags & PLACE_SHORT ? outline_field(e->outline[b], OUTLINE_ROWS) : (unsigned)ROWS;
    unsigned sent = flags & PLACE_SHORT ? short_rows(rows) : (unsigned)ROWS;
    if (flags & PLACE_MAPPED) {
        bitmap zeros = zeros_of(x);
        map_store(to + sent * width * WORD, e->outline[b], zeros);
        if (rows < ROWS)
            x = block_compacted(x, zeros);
    }
    pack_rows(e, g, b, x, rows, sent, to, miss);
}

/* Any number of bytes, at any address. */
INLINE void clear_bytes(uint8_t *to, uint32_t count)
{
    uint32_t done = 0;
    for (; done + LANES <= count; done += LANES)
        w_store8(to + done, w_splat(0));
    w_scatter(to + done, w_index(), w_splat(0), w_above(w_splat(count - done), w_index()), 1);
}

/* Writes the headers, the tags before byte `end`, and zeros between the codes and the tags. */
INLINE void write_headers(const allotment *e, const group *g, uint8_t *encoded, uint32_t end)
{
    uint32_t tags = 0;
    EACH_BATCH (b, g) {
        words place = w_load(&e->place[b]);
        words width = w_mask(place, PLACE_WIDTH);
        floats scale = f_div(f_splat(1), f_mul(f_load(&e->gain[b]), f_load(&e->divisor[b])));
        words field =
            w_right(w_add(f_bits(scale), w_splat(1U << (SCALE_DROPPED - 1))), SCALE_DROPPED);
        words bias = w_select(w_above(w_mask(place, PLACE_FAINT), w_splat(0)),
                              w_splat((uint32_t)(SCALE_BIAS - FAINT)), w_splat(SCALE_BIAS));
        field = w_and(w_add(field, w_left(bias, 23 - SCALE_DROPPED)), has_codes(width));
        words tagged = w_above(w_mask(place, PLACE_ZEROS), w_splat(0));
        w_pack(encoded + header_bytes(b),
               w_or(w_or(w_left(width, WIDTH_AT), w_mask(tagged, HAS_TAG)), field), HEADER_BITS);
        if (RARELY(w_any(tagged))) {
            w_scatter(encoded, tag_places(tagged, tags, end), w_load(&e->outline[b]), tagged, 1);
            tags += lanes_in(tagged);
        }
    }
    clear_bytes(encoded + e->words_used * WORD, end - tags - e->words_used * WORD);
}

/* ---- Decoding ------------------------------------------------------------------------------ */

/* The group ends at byte `end`. Damaged headers must not lead outside it. */
INLINE void read_headers(decoder *d, const group *g, const uint8_t *encoded, uint32_t end)
{
    uint32_t used = first_word(g), tags = 0;
    bool unusual = false;
    EACH_BATCH (b, g) {
        words header = w_unpack(encoded + header_bytes(b), HEADER_BITS);
        words field = w_mask(header, HAS_TAG - 1);
        words faint = w_above(w_splat((SCALE_BIAS + 127 - 60) << (23 - SCALE_DROPPED)), field);
        words bias = w_select(faint, w_splat((uint32_t)(SCALE_BIAS - FAINT)), w_splat(SCALE_BIAS));
        w_store(&d->scale[b], w_sub(w_left(field, SCALE_DROPPED), w_left(bias, 23)));

        words flags = w_or(w_right(header, WIDTH_AT), w_mask(faint, PLACE_FAINT));
        words width = w_right(header, WIDTH_AT);
        width = w_and(width, has_codes(width));
        words size = w_left(width, 2);
        words tagged = w_above(w_mask(header, HAS_TAG), w_splat(0));
        if (RARELY(w_any(tagged)) && used * WORD <= end) {
            words tag = w_gather(w_splat(0), encoded, tag_places(tagged, tags, end), tagged, 1);
            tags += lanes_in(tagged);
            words outline = outline_for(tag);
            w_store(&d->outline[b], outline);
            size = outlined_words(outline, width);
            flags = w_or(flags, zero_flags(outline, width));
        }
        words place = places_for(size, flags, &used);
        w_store(&d->place[b], used * WORD <= end ? place : w_splat(NOT_FINITE));
        unusual |= any_unusual(flags);
    }
    d->plain = !unusual;
}

INLINE block unpack_rows(const decoder *d, const group *g, unsigned b, unsigned rows, unsigned sent,
                         const uint8_t *from)
{
    unsigned width = d->place[b] & PLACE_WIDTH;
    codes code = sent == ROWS ? codes_load(from, width) : short_codes_load(from, sent, width);
    const compander *c = &companders[width];
    float from_1 = c->from_1 * d->scale[b], from_3 = c->from_3 * d->scale[b];
    block y;
    EACH_ROW (r)
        y.row[r] = r < sent ? level_of(code.row[r], c->middle, from_1, from_3) : f_splat(0);
    return flip_signs(transform(y, rows), g, b);
}

INLINE block unpack_block(const decoder *d, const group *g, unsigned b, const uint8_t *encoded,
                          bool plain)
{
    uint32_t place = d->place[b], flags = plain ? place & ~PLACE_UNUSUAL : place;
    unsigned width = place & PLACE_WIDTH;
    if (RARELY(width == 0 || width == NOT_FINITE))
        return block_splat(width ? float_of(NAN_BITS) : 0);
    const uint8_t *from = encoded + block_offset(place);
    unsigned rows =
        flags & PLACE_SHORT ? outline_field(d->outline[b], OUTLINE_ROWS) : (unsigned)ROWS;
    unsigned sent = flags & PLACE_SHORT ? short_rows(rows) : (unsigned)ROWS;
    block x = unpack_rows(d, g, b, rows, sent, from);
    if (flags & PLACE_MAPPED) {
        bitmap zeros = map_load(from + sent * width * WORD, d->outline[b]);
        x = rows < ROWS ? block_expanded(x, zeros) : block_cleared(x, zeros);
    } else if (RARELY(flags & PLACE_ZEROS)) {
        bitmap none = {0, 0};
        x = block_cleared(x, bitmap_with(none, outline_field(d->outline[b], OUTLINE_TAG)));
    }
    return RARELY(flags & PLACE_FAINT) ? block_scale(x, float_power(-FAINT)) : x;
}

#endif
