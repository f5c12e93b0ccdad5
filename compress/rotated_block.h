/* One block of the q codecs: it is centred, rotated and rounded to the nearest levels, and back.
 *
 * Where `place` is a parameter, a caller that knows some of its flags to be clear can say so. */
#ifndef COMPRESS_ROTATED_BLOCK_H
#define COMPRESS_ROTATED_BLOCK_H

#include "compress/rotated.h"
#include "compress/rotation.h"

INLINE uint32_t as_plain(uint32_t place)
{
    return place & ~(uint32_t)PLACE_UNUSUAL;
}

INLINE bool is_coded(uint32_t place)
{
    return (place & PLACE_WIDTH) != 0 && (place & PLACE_WIDTH) != NOT_FINITE;
}

/* Whether as_plain changes nothing that counts. Without codes, only an offset does. */
INLINE bool is_plain(uint32_t place)
{
    return !RARELY(place & PLACE_UNUSUAL) || !(is_coded(place) || place & PLACE_OFFSET);
}

typedef struct extent {
    unsigned rows, sent; /* how many are rotated, and how many of those have codes */
} extent;

/* Only a thin block is short with four rows. */
INLINE extent extent_of(uint32_t place, const uint32_t *outline)
{
    extent of = {ROWS, ROWS};
    if (place & PLACE_SHORT) {
        of.rows = outline_field(*outline, OUTLINE_ROWS);
        of.sent = of.rows < ROWS ? of.rows : ROWS - 1;
    }
    return of;
}

INLINE uint32_t map_start(uint32_t place, extent of)
{
    return codes_start(place) + of.sent * (place & PLACE_WIDTH) * WORD;
}

/* ---- Encoding ------------------------------------------------------------------------------ */

/* Stores the block's map of zeros, and gives the values to quantise. */
INLINE block rotate_block(const allotment *e, const group *g, unsigned b, uint32_t place, block x,
                          uint8_t *encoded)
{
    extent of = extent_of(place, &e->outline[b]);
    if (place & PLACE_MAPPED) {
        bitmap zeros = zeros_of(x);
        map_store(encoded + map_start(place, of), e->outline[b], zeros);
        if (of.rows < ROWS)
            x = block_compacted(x, zeros);
    }
    if (place & PLACE_OFFSET)
        x = centred(x, e->offset[b]);
    if (RARELY(place & PLACE_FAINT))
        x = block_scale(x, float_power(FAINT));
    return transform(flip_signs(block_scale(x, e->gain[b]), g, b), of.rows);
}

/* A divisor of <y, levels> makes the decoded block nearly unbiased. */
INLINE float unbiased_divisor(block y, codes code, const compander *c)
{
    floats overlap = f_splat(0);
    EACH_ROW (r)
        overlap = add_overlap(overlap, y.row[r], code.row[r], c);
    return f_sum(overlap);
}

/* The same for any rows, unless the block `contracts` to its least error. So does a thin block
 * whose energy is mostly in the row that it omits. */
INLINE float divisor_by_levels(const allotment *e, unsigned b, block y, codes code,
                               const compander *c, extent of, bool contracts, float *miss)
{
    block levels;
    floats overlap = f_splat(0);
    EACH_ROW (r) {
        levels.row[r] = r < of.sent ? level_of(code.row[r], c, 1) : f_splat(0);
        overlap = f_fma(y.row[r], levels.row[r], overlap);
    }
    float size = e->gain[b] * fabsf(e->energy[b]), along = f_sum(overlap);
    float stretch = e->gain[b] * (float)(of.rows * LANES), energy = size * stretch; /* of y */
    bool lopsided = of.sent < of.rows && along < LANES;
    along = lopsided && along < 1 ? 1 : along;
    float divisor = contracts || lopsided ? energy * block_energy(levels) / along : along;
    if (miss) {
        floats factor = f_scale(rounded_scale(f_splat(size / divisor)), -stretch);
        EACH_ROW (r)
            y.row[r] = r < of.rows ? f_fma(levels.row[r], factor, y.row[r]) : f_splat(0);
        *miss = block_energy(y) / energy;
    }
    return divisor;
}

/* If the block gets codes, and `miss` is not NULL, leaves there its relative squared error. */
INLINE void pack_block(allotment *e, const group *g, unsigned b, uint32_t place, block x,
                       uint8_t *encoded, bool contracts, float *miss)
{
    if (RARELY(!is_coded(place)))
        return;
    unsigned width = place & PLACE_WIDTH;
    extent of = extent_of(place, &e->outline[b]);
    block y = rotate_block(e, g, b, place, x, encoded);
    const compander *c = &companders[width];
    codes code;
    EACH_ROW (r)
        code.row[r] = nearest_code(y.row[r], c);
    if (!miss)
        e->divisor[b] = contracts || of.sent < ROWS
                            ? divisor_by_levels(e, b, y, code, c, of, contracts, NULL)
                            : unbiased_divisor(y, code, c);
    if (of.sent == ROWS)
        codes_store(encoded + codes_start(place), code, width);
    else
        short_codes_store(encoded + codes_start(place), code, of.sent, width);
    if (miss) /* any earlier, and a GPU would run out of registers */
        e->divisor[b] = divisor_by_levels(e, b, y, code, c, of, contracts, miss);
}

/* ---- Decoding ------------------------------------------------------------------------------ */

INLINE bool unpacks_plain(const decoder *d, unsigned b)
{
    return is_plain(d->place[b]);
}

INLINE float offset_at(uint32_t place, const uint8_t *encoded)
{
    return place & PLACE_OFFSET ? *(const any_float *)(encoded + codes_start(place) - WORD) : 0;
}

/* The reverse of rotate_block. */
INLINE block restore_block(const decoder *d, const group *g, unsigned b, uint32_t place, block y,
                           const uint8_t *encoded)
{
    extent of = extent_of(place, &d->outline[b]);
    block x = flip_signs(transform(y, of.rows), g, b);
    if (RARELY(place & (PLACE_FAINT | PLACE_OFFSET))) {
        floats factor = f_splat(place & PLACE_FAINT ? float_power(-FAINT) : 1);
        EACH_ROW (r)
            x.row[r] = f_fma(x.row[r], factor, f_splat(offset_at(place, encoded)));
    }
    if (place & PLACE_MAPPED) {
        bitmap zeros = map_load(encoded + map_start(place, of), d->outline[b]);
        x = of.rows < ROWS ? block_expanded(x, zeros) : block_cleared(x, zeros);
    } else if (RARELY(place & PLACE_ZEROS)) {
        bitmap none = {0, 0};
        x = block_cleared(x, bitmap_with(none, outline_field(d->outline[b], OUTLINE_TAG)));
    }
    return x;
}

INLINE block block_without_codes(uint32_t place, const uint8_t *encoded)
{
    return block_splat(place & PLACE_WIDTH ? float_of(NAN_BITS) : offset_at(place, encoded));
}

INLINE block levels_of_block(const decoder *d, unsigned b, uint32_t place, const uint8_t *encoded)
{
    unsigned width = place & PLACE_WIDTH, sent = extent_of(place, &d->outline[b]).sent;
    const uint8_t *from = encoded + codes_start(place);
    codes code = sent == ROWS ? codes_load(from, width) : short_codes_load(from, sent, width);
    block y;
    EACH_ROW (r)
        y.row[r] = r < sent ? level_of(code.row[r], &companders[width], d->scale[b]) : f_splat(0);
    return y;
}

INLINE block unpack_block(const decoder *d, const group *g, unsigned b, uint32_t place,
                          const uint8_t *encoded)
{
    if (RARELY(!is_coded(place)))
        return block_without_codes(place, encoded);
    return restore_block(d, g, b, place, levels_of_block(d, b, place, encoded), encoded);
}

#endif
