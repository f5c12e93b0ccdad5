/* A group of the q codecs: what each block gets, and where it lies. rotated_block.h codes a block.
 *
 * A block's width is its bits per value. A group is a 20-bit header per block, then each block's
 * offset, codes and map of zeros, and from the end backwards their tags. docs/formats.md has the
 * format. */
#ifndef COMPRESS_ROTATED_H
#define COMPRESS_ROTATED_H

#include "compress/compander.h"
#include "compress/rotated_zeros.h"

#include <hvd/stages.h>
#include <math.h>

#ifndef MOST_BLOCKS
#define MOST_BLOCKS GROUP_BLOCKS /* in a group */
#endif

#define KEEPS_NON_FINITE
#define SPREADS_ERRORS
#define BOUNDS_PEAK

/* Squares cannot overflow, and most blocks' squares do not vanish. */
enum { PEAK_LOW = -30, PEAK_HIGH = 48 };

enum {
    NOT_FINITE = MAX_WIDTH + 1, /* in place of a width */
    HEADER_BITS = 20,
    WIDTH_AT = 16,
    HAS_TAG = 1 << 15,
    HAS_OFFSET = 1 << 14, /* in a header; the scale has the bits below */
    SCALE_DROPPED = 17,   /* mantissa bits that a header's scale lacks */
    SCALE_BIAS = 43,      /* its exponent field is a float's plus this */
    FAINT = 96,           /* a block whose squares would vanish is worked on times 2^FAINT */
    TURN_BITS = 10,       /* a key's low bits, which break ties */
    KEY_BITS = TURN_BITS + 16,
    WIDTH_SHIFT = TURN_BITS + 8 /* a key rises by 2^WIDTH_SHIFT when a block's rms doubles */
};

/* A place says where a block's codes start, in words, and how to read them. */
enum {
    PLACE_WIDTH = 15,
    PLACE_FAINT = 16,
    PLACE_ZEROS = 32,
    PLACE_MAPPED = 64,  /* it has more zeros than one */
    PLACE_SHORT = 128,  /* it sends fewer than four rows */
    PLACE_OFFSET = 256, /* the word before is a float to add to all but its zeros */
    PLACE_UNUSUAL = PLACE_FAINT | PLACE_MAPPED | PLACE_SHORT | PLACE_OFFSET, /* not plain */
    PLACE_SHIFT = 9
};

typedef struct allotment {
    float offset[MOST_BLOCKS];     /* mostly 0 */
    float energy[MOST_BLOCKS];     /* around the offset; negated if that is faint */
    uint32_t outline[MOST_BLOCKS]; /* just the tag, until the keys are made */
    union {
        uint32_t key[MOST_BLOCKS];
        float gain[MOST_BLOCKS]; /* once it is placed; makes the rotated block's rms about 1 */
    };
    uint32_t place[MOST_BLOCKS];
    float divisor[MOST_BLOCKS]; /* the scale is gain * energy / divisor */
    uint32_t words_used;
} allotment;

typedef struct decoder {
    uint32_t place[MOST_BLOCKS];
    uint32_t outline[MOST_BLOCKS]; /* only with PLACE_ZEROS */
    float scale[MOST_BLOCKS];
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

/* ---- Places -------------------------------------------------------------------------------- */

INLINE uint32_t codes_start(uint32_t place)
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

/* Lays a batch of blocks end to end from word *used on. `size` counts no offsets, and `flags` are
 * the places' low bits. */
INLINE words places_for(words size, words flags, uint32_t *used)
{
    words whole = w_add(size, w_min(w_mask(flags, PLACE_OFFSET), w_splat(1)));
    words start = w_add(w_sub(w_scan(whole), size), w_splat(*used));
    *used += w_sum(whole);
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

/* Zeros stay zeros. */
INLINE block centred(block x, float offset)
{
    EACH_ROW (r)
        x.row[r] = w_as_floats(w_and(f_bits(f_sub(x.row[r], f_splat(offset))),
                                     w_above(f_magnitude(x.row[r]), w_splat(0))));
    return x;
}

/* By Newton's method, to a few ulp. A GPU has no registers to spare for a division here. */
INLINE float reciprocal(float x)
{
    float r = float_of(0x7ef00000U - bits_of(x));
    UNROLLED
    for (int step = 0; step < 3; step++)
        r *= 2 - x * r;
    return r;
}

/* The mean of all but the zeros, if it holds most of the energy and so is worth its word. Only a
 * block with codes has a map of zeros, so beside those it falls short, and leaves something to
 * code. */
INLINE float offset_for(block x, uint32_t tag, float energy)
{
    float sum = f_sum(f_add(f_add(x.row[0], x.row[1]), f_add(x.row[2], x.row[3])));
    float share = tag ? reciprocal((float)(BLOCK - zeros_in(tag))) * (1 - 0x1p-16F) : 1.0F / BLOCK;
    return sum * share * sum > energy / 2 ? sum * share : 0;
}

INLINE void weigh_block(allotment *e, unsigned b, block x)
{
    uint32_t tag = RARELY(has_zero(x)) ? tag_of(zeros_of(x)) : 0;
    float energy = block_energy(x), offset = 0;
    bool one_signed = f_signs(x.row[0]) + 1 <= 1;
    if (RARELY(tag || one_signed) && energy >= 0x1p-100F)
        offset = offset_for(x, tag, energy);
    if (RARELY(offset != 0)) {
        x = centred(x, offset);
        energy = block_energy(x);
    }
    if (RARELY(energy < 0x1p-100F))
        energy = -block_energy(block_scale(x, float_power(FAINT)));
    e->offset[b] = offset;
    e->energy[b] = energy;
    e->outline[b] = tag;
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

INLINE floats offsets_of(const allotment *e, const group *g, unsigned b)
{
    return w_as_floats(batch_load(&e->offset[b], g, b));
}

INLINE words has_offset(const allotment *e, const group *g, unsigned b)
{
    return w_above(f_magnitude(offsets_of(e, g, b)), w_splat(0));
}

INLINE words is_faint(words energy)
{
    return w_above(w_splat(0), energy);
}

INLINE words is_finite(words energy)
{
    return w_above(w_splat(INFINITY_BITS), w_mask(energy, MAGNITUDE_BITS));
}

/* No value is further from its block's offset than the block's norm, which is rounded up here.
 * Faint blocks count as zeros. */
INLINE float largest_norm(const allotment *e, const group *g)
{
    words energies = w_splat(0), offsets = w_splat(0);
    EACH_BATCH (b, g) {
        words energy = energy_bits(e, g, b);
        energies = w_max(energies, w_select(is_finite(energy), energy, w_splat(INFINITY_BITS)));
        offsets = w_max(offsets, f_magnitude(offsets_of(e, g, b)));
    }
    return (sqrtf(float_of(w_largest(energies))) + float_of(w_largest(offsets))) * 1.001F;
}

/* For where a block with zeros may not get the bits for an offset, a map and codes together. */
INLINE void drop_offsets_beside_zeros(allotment *e, const group *g, unsigned b)
{
    words tag = batch_load(&e->outline[b], g, b);
    words drops = w_and(has_offset(e, g, b), w_above(tag, w_splat(0)));
    if (!RARELY(w_any(drops)))
        return;
    floats offset = offsets_of(e, g, b);
    words energy = energy_bits(e, g, b);
    words values = w_add(values_beside(tag), w_above(tag, w_splat(ONLY_ZERO - 1)));
    floats whole =
        f_fma(f_mul(offset, offset), w_to_floats(values), w_as_floats(w_max(energy, w_splat(0))));
    w_store(&e->energy[b], w_select(drops, f_bits(whole), energy));
    w_store(&e->offset[b], w_select(drops, w_splat(0), f_bits(offset)));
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

/* The nearest that a header can hold. */
INLINE floats rounded_scale(floats scale)
{
    words half_up = w_add(f_bits(scale), w_splat(1U << (SCALE_DROPPED - 1)));
    return w_as_floats(w_mask(half_up, ~0U << SCALE_DROPPED));
}

/* Gives a batch its widths, and its places from word *used on. */
INLINE void place_batch(allotment *e, const group *g, unsigned b, words width, uint32_t *used)
{
    words energy = energy_bits(e, g, b);
    words outline = w_load(&e->outline[b]);
    words flags = w_or(w_mask(is_faint(energy), PLACE_FAINT),
                       w_select(is_finite(energy), width, w_splat(NOT_FINITE)));
    flags = w_or(flags, w_mask(has_offset(e, g, b), PLACE_OFFSET));
    words size = w_left(width, 2);
    if (RARELY(w_any(w_above(outline_fields(outline, OUTLINE_TAG), w_splat(0))))) {
        flags = w_or(flags, zero_flags(outline, width));
        size = outlined_words(outline, width);
    }
    w_store(&e->place[b], places_for(size, flags, used));
    /* Wide codes need a finer scale than a header has, so the gain is fitted to one that it has. */
    floats norm = f_sqrt(w_as_floats(w_mask(energy, MAGNITUDE_BITS)));
    floats length = f_scale(w_to_floats(outline_fields(outline, OUTLINE_ROWS)), LANES);
    f_store(&e->gain[b], f_div(f_splat(1), f_mul(rounded_scale(f_div(norm, length)), length)));
    f_store(&e->divisor[b], f_splat(1));
}

/* Any number of bytes, at any address. */
INLINE void clear_bytes(uint8_t *to, uint32_t count)
{
    uint32_t done = 0;
    for (; done + LANES <= count; done += LANES)
        w_store8(to + done, w_splat(0));
    w_scatter(to + done, w_index(), w_splat(0), w_above(w_splat(count - done), w_index()), 1);
}

INLINE words has_flag(words x, uint32_t flag)
{
    return w_above(w_mask(x, flag), w_splat(0));
}

/* Writes all but the codes and the maps. The tags end at byte `end`, and zeros come before them. */
INLINE void write_headers(const allotment *e, const group *g, uint8_t *encoded, uint32_t end)
{
    uint32_t tags = 0;
    EACH_BATCH (b, g) {
        words place = w_load(&e->place[b]);
        words width = w_mask(place, PLACE_WIDTH);
        floats energy = w_as_floats(w_mask(energy_bits(e, g, b), MAGNITUDE_BITS));
        floats scale = f_div(f_mul(f_load(&e->gain[b]), energy), f_load(&e->divisor[b]));
        words field = w_right(f_bits(rounded_scale(scale)), SCALE_DROPPED);
        words bias = w_select(has_flag(place, PLACE_FAINT), w_splat((uint32_t)(SCALE_BIAS - FAINT)),
                              w_splat(SCALE_BIAS));
        field = w_and(w_add(field, w_left(bias, 23 - SCALE_DROPPED)), has_codes(width));
        words tagged = has_flag(place, PLACE_ZEROS), shifted = has_flag(place, PLACE_OFFSET);
        words flags = w_or(w_mask(tagged, HAS_TAG), w_mask(shifted, HAS_OFFSET));
        w_pack(encoded + header_bytes(b), w_or(w_or(w_left(width, WIDTH_AT), flags), field),
               HEADER_BITS);
        if (RARELY(w_any(shifted)))
            w_scatter(encoded - WORD, w_right(place, PLACE_SHIFT), w_load(&e->offset[b]), shifted,
                      WORD);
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
    EACH_BATCH (b, g) {
        words header = w_unpack(encoded + header_bytes(b), HEADER_BITS);
        words field = w_mask(header, HAS_OFFSET - 1);
        words faint = w_above(w_splat((SCALE_BIAS + 127 - 60) << (23 - SCALE_DROPPED)), field);
        words bias = w_select(faint, w_splat((uint32_t)(SCALE_BIAS - FAINT)), w_splat(SCALE_BIAS));
        w_store(&d->scale[b], w_sub(w_left(field, SCALE_DROPPED), w_left(bias, 23)));

        words flags = w_or(w_right(header, WIDTH_AT), w_mask(faint, PLACE_FAINT));
        flags = w_or(flags, w_mask(has_flag(header, HAS_OFFSET), PLACE_OFFSET));
        words width = w_right(header, WIDTH_AT);
        width = w_and(width, has_codes(width));
        words size = w_left(width, 2);
        words tagged = has_flag(header, HAS_TAG);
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
    }
}

#endif
