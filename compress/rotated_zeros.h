/* How a block of the q codecs that has zeros says where they are, and stores its other values.
 *
 * Its tag is one byte: the place of its only zero, or else how many it has. Its map lists the
 * places of a few zeros or of a few other values, and otherwise is a bitmap. If the other values
 * fit fewer rows, only those rows are coded. Sizes here are in 4-byte words. */
#ifndef COMPRESS_ROTATED_ZEROS_H
#define COMPRESS_ROTATED_ZEROS_H

#include "compress/zeros.h"

#include <hvd/codes.h>

enum {
    WORD = 4,
    ONLY_ZERO = BLOCK, /* in a tag, added to its place */
    BITMAP_WORDS = BLOCK / 8 / WORD
};

/* 0 for a block with nothing else. */
INLINE uint32_t tag_of(bitmap zeros)
{
    unsigned count = bitmap_count(zeros);
    return count == 1 ? ONLY_ZERO + bitmap_next(&zeros) : count % BLOCK;
}

INLINE uint32_t zeros_in(uint32_t tag)
{
    return tag < ONLY_ZERO ? tag : 1;
}

/* ---- Outlines: a tag and the sizes that follow from it, a byte each -------------------------- */

enum { OUTLINE_TAG = 0, OUTLINE_ROWS = 8, OUTLINE_MAP = 16, OUTLINE_THIN = 24 };

INLINE words outline_fields(words outline, unsigned field)
{
    return w_mask(w_right(outline, field), 0xff);
}

INLINE unsigned outline_field(uint32_t outline, unsigned field)
{
    return outline >> field & 0xff;
}

/* An only zero counts as none here, as it needs no map. */
INLINE words values_beside(words tag)
{
    return w_sub(w_splat(BLOCK), w_and(tag, w_above(w_splat(ONLY_ZERO), tag)));
}

/* A bitmap and four rows of one bit are more than q2 has for a block. Such a block is thin: at that
 * width it sends three of its rotated rows, in which every value has a part. */
INLINE words outline_for(words tag)
{
    words values = values_beside(tag);
    words listed = w_min(values, w_sub(w_splat(BLOCK), values));
    words rows = w_right(w_add(values, w_splat(LANES - 1)), 5);
    words map = w_min(w_right(w_add(listed, w_splat(WORD - 1)), 2), w_splat(BITMAP_WORDS));
    words thin = w_above(w_add(rows, map), w_splat(ROWS + BITMAP_WORDS - 1));
    return w_or(w_or(tag, w_left(rows, OUTLINE_ROWS)),
                w_or(w_left(map, OUTLINE_MAP), w_mask(thin, 1U << OUTLINE_THIN)));
}

INLINE words rows_sent(words outline, words width)
{
    words spared = w_and(w_right(outline, OUTLINE_THIN), w_above(w_splat(2), width));
    return w_sub(outline_fields(outline, OUTLINE_ROWS), spared);
}

/* Of a block's codes and map; none at a width of 0. */
INLINE words outlined_words(words outline, words width)
{
    words map = w_and(outline_fields(outline, OUTLINE_MAP), w_above(width, w_splat(0)));
    return w_add(w_mul(width, rows_sent(outline, width)), map);
}

/* Multiplies a block's energy where bits are allotted. A bit costs less on fewer rows, and the
 * error that falls on zeros does no harm. */
INLINE floats outlined_weight(words outline)
{
    floats values = w_to_floats(values_beside(outline_fields(outline, OUTLINE_TAG)));
    floats coded = f_scale(w_to_floats(outline_fields(outline, OUTLINE_ROWS)), LANES);
    return f_div(f_scale(values, BLOCK), f_mul(coded, coded));
}

/* ---- Maps ---------------------------------------------------------------------------------- */

INLINE unsigned map_bytes(uint32_t outline)
{
    return outline_field(outline, OUTLINE_MAP) * WORD;
}

INLINE bool lists_values(uint32_t outline)
{
    return outline_field(outline, OUTLINE_ROWS) == 1;
}

INLINE void map_store(uint8_t *to, uint32_t outline, bitmap zeros)
{
    if (map_bytes(outline) == BITMAP_WORDS * WORD) {
        EACH_ROW (r)
            ((any_u32 *)to)[r] = bitmap_row(zeros, r);
        return;
    }
    bitmap listed = lists_values(outline) ? bitmap_inverse(zeros) : zeros;
    NOT_UNROLLED
    for (unsigned i = 0; i < map_bytes(outline); i++)
        to[i] = (uint8_t)bitmap_next(&listed);
}

INLINE bitmap map_load(const uint8_t *from, uint32_t outline)
{
    bitmap listed = {0, 0};
    if (map_bytes(outline) == BITMAP_WORDS * WORD)
        return bitmap_of_rows((const any_u32 *)from);
    NOT_UNROLLED
    for (unsigned i = 0; i < map_bytes(outline); i++)
        listed = bitmap_with(listed, from[i]);
    return lists_values(outline) ? bitmap_inverse(listed) : listed;
}

/* ---- The codes of fewer than four rows: for each row, a word for each bit -------------------- */

INLINE void short_codes_store(uint8_t *to, codes c, unsigned rows, unsigned width)
{
    unsigned packed = width & ~3U;
    EACH_ROW (r) {
        if (r >= rows)
            break;
        uint8_t *row = to + r * width * WORD;
        w_pack(row, c.row[r], packed);
        NOT_UNROLLED
        for (unsigned bit = packed; bit < width; bit++)
            ((any_u32 *)row)[bit] = f_signs(w_as_floats(w_left(c.row[r], 31 - bit)));
    }
}

INLINE codes short_codes_load(const uint8_t *from, unsigned rows, unsigned width)
{
    codes c;
    EACH_ROW (r) {
        width = r < rows && r < ROWS - 1 ? width : 0; /* the rows that were not sent have no bits */
        c.row[r] = w_unpack(from, width & ~3U);
        NOT_UNROLLED
        for (unsigned bit = width & ~3U; bit < width; bit++)
            c.row[r] = w_or(c.row[r], w_mask(w_chosen(((const any_u32 *)from)[bit]), 1U << bit));
        from += width * WORD;
    }
    return c;
}

#endif
