/* The operations across lanes, for any lane set whose parts are vector registers.
 *
 * Such a set supplies them for one part: part_butterfly, part_flip, part_f_sum, part_w_sum,
 * part_w_largest, part_w_scan, part_w_last (its last lane in all) and part_w_after (moved up a
 * lane, behind the last of another). Signs and narrow stores it does whole. */
#ifndef HVD_LANES_REGISTERS_H
#define HVD_LANES_REGISTERS_H

#define EACH_PART(p) UNROLLED for (unsigned p = 0; (p) < PARTS; (p)++)

/* EACH_PART, written out. GCC unrolls loops only after it has inlined. Until then a loop keeps the
 * lanes in memory, and following them there would double the time that a codec takes to compile. */
#define IN_PART(index, statement)           \
    if ((index) < PARTS) {                  \
        const unsigned p = (index) % PARTS; \
        statement;                          \
    }
// clang-format off
#define IN_EACH_PART(statement)                                                             \
    IN_PART(0, statement) IN_PART(1, statement) IN_PART(2, statement) IN_PART(3, statement) \
    IN_PART(4, statement) IN_PART(5, statement) IN_PART(6, statement) IN_PART(7, statement)
// clang-format on

/* Combines all of x's parts into the first, by halves. */
#define FOLD_PARTS(x, combine)                                  \
    UNROLLED                                                    \
    for (unsigned step = 1; step < PARTS; step++) {             \
        unsigned high = PARTS - step;                           \
        unsigned low = high ^ 1U << top_bit(high);              \
        (x).part[low] = combine((x).part[low], (x).part[high]); \
    }

INLINE unsigned top_bit(unsigned x)
{
    return 31U - (unsigned)__builtin_clz(x);
}

INLINE unsigned first_lane(unsigned part)
{
    return part * PART_LANES;
}

INLINE unsigned part_lowest(unsigned chosen)
{
    return (unsigned)__builtin_ctz(chosen);
}

INLINE floats f_butterfly(floats x, unsigned distance)
{
    floats y;
    unsigned apart = distance / PART_LANES;
    EACH_PART (p) {
        float_part other = x.part[p ^ apart];
        if (apart == 0)
            y.part[p] = part_butterfly(x.part[p], distance);
        else
            y.part[p] = p & apart ? part_f_sub(other, x.part[p]) : part_f_add(other, x.part[p]);
    }
    return y;
}

INLINE floats f_flip(floats x, uint32_t bits)
{
    EACH_PART (p)
        x.part[p] = part_flip(x.part[p], bits >> first_lane(p));
    return x;
}

INLINE float f_sum(floats x)
{
    FOLD_PARTS(x, part_f_add)
    return part_f_sum(x.part[0]);
}

INLINE uint32_t w_sum(words x)
{
    FOLD_PARTS(x, part_w_add)
    return part_w_sum(x.part[0]);
}

INLINE uint32_t w_largest(words x)
{
    FOLD_PARTS(x, part_w_max)
    return part_w_largest(x.part[0]);
}

INLINE bool w_any(words mask)
{
    FOLD_PARTS(mask, part_w_or)
    return part_w_chosen(mask.part[0]) != 0;
}

INLINE uint32_t w_ballot(words mask)
{
    uint32_t bits = 0;
    EACH_PART (p)
        bits |= part_w_chosen(mask.part[p]) << first_lane(p);
    return bits;
}

INLINE words w_scan(words x)
{
    word_part carry = part_w_splat(0);
    EACH_PART (p) {
        x.part[p] = part_w_add(part_w_scan(x.part[p]), carry);
        carry = part_w_last(x.part[p]);
    }
    return x;
}

INLINE words w_rotate(words x)
{
    words y;
    EACH_PART (p)
        y.part[p] = part_w_after(x.part[(p + PARTS - 1) % PARTS], x.part[p]);
    return y;
}

#endif
