/* A block's 128 codes of one width, stored in UNIT bytes for each bit of it. */
#ifndef HVD_CODES_H
#define HVD_CODES_H

#include <hvd/block.h>

enum { UNIT = BLOCK / 8 };

typedef struct codes {
    words row[ROWS];
} codes;

/* A lane's four codes side by side in one word; `width` is at most 8. */
INLINE void store_narrow_codes(uint8_t *to, codes c, unsigned width)
{
    words low = w_or(c.row[0], w_left(c.row[1], width));
    words high = w_or(c.row[2], w_left(c.row[3], width));
    w_pack(to, w_or(low, w_left(high, 2 * width)), ROWS * width);
}

INLINE codes load_narrow_codes(const uint8_t *from, unsigned width)
{
    words packed = w_unpack(from, ROWS * width);
    codes c;
    EACH_ROW (r)
        c.row[r] = w_mask(w_right(packed, r * width), (1U << width) - 1);
    return c;
}

/* Wider codes go 8 bits at a time, from the low end. */
INLINE void codes_store(uint8_t *to, codes c, unsigned width)
{
    for (; RARELY(width > 8); width -= 8, to += (size_t)8 * UNIT) {
        codes low;
        EACH_ROW (r) {
            low.row[r] = w_mask(c.row[r], 0xff);
            c.row[r] = w_right(c.row[r], 8);
        }
        store_narrow_codes(to, low, 8);
    }
    store_narrow_codes(to, c, width);
}

/* Narrow codes have a path to themselves, on which they can stay in registers. */
INLINE codes codes_load(const uint8_t *from, unsigned width)
{
    if (!RARELY(width > 8))
        return load_narrow_codes(from, width);
    codes c = load_narrow_codes(from, 8);
    for (unsigned done = 8; done < width; done += 8) {
        codes more =
            load_narrow_codes(from + (size_t)done * UNIT, width - done < 8 ? width - done : 8);
        EACH_ROW (r)
            c.row[r] = w_or(c.row[r], w_left(more.row[r], done));
    }
    return c;
}

#endif
