/* onebit: each value's sign, times its block's mean magnitude.
 *
 * One bit has no room for a zero. A block with one or two lists them in the low bits of its scale.
 * One with more is one-sided: its bits mark the values of one sign, and the rest come out as zeros.
 */
#include "compress/quantiser.h"
#include "compress/zeros.h"

#define KEEPS_NON_FINITE /* such a block's scale is NaN */

enum { PEAK_LOW = -30, PEAK_HIGH = 64 };

/* A scale with its sign bit set gives up its low bits to these. */
enum {
    PLACE_BITS = 7, /* twice, for the listed zeros */
    ONE_SIDED = 1 << 2 * PLACE_BITS,
    NEGATIVE_SIDE = 1,
    SPARED_BITS = 2 * ONE_SIDED - 1
};

INLINE record signs_and_mean(void)
{
    record shape = {1, 1};
    return shape;
}

INLINE float block_total(block x)
{
    return f_sum(f_add(f_add(x.row[0], x.row[1]), f_add(x.row[2], x.row[3])));
}

/* Cut short, a mean still leaves less error than there was energy. */
INLINE float scale_with(float mean, uint32_t low_bits)
{
    return float_of(SIGN_BIT | (bits_of(mean) & ~(uint32_t)SPARED_BITS) | low_bits);
}

typedef struct side {
    uint32_t marks[ROWS];
    float total, mean;
} side;

INLINE side side_of(block x, float sign)
{
    side s;
    EACH_ROW (r) {
        words value = w_max(f_bits(f_scale(x.row[r], sign)), w_splat(0));
        s.marks[r] = w_ballot(w_above(value, w_splat(0)));
        x.row[r] = w_as_floats(value);
    }
    unsigned count = bitmap_count(bitmap_of_rows(s.marks));
    s.total = block_total(x);
    s.mean = count ? s.total / (float)count : 0;
    return s;
}

/* For a finite block whose signs are in `marks`. Returns its scale. */
APART float keep_zeros(block x, float total, any_u32 *marks)
{
    bitmap zeros = zeros_of(x);
    unsigned count = bitmap_count(zeros);
    if (count <= 2) {
        uint32_t first = bitmap_next(&zeros);
        return scale_with(total / (float)(BLOCK - count),
                          first << PLACE_BITS | bitmap_next(&zeros));
    }
    side above = side_of(x, 1), below = side_of(x, -1);
    bool negative = (double)below.total * below.mean > (double)above.total * above.mean;
    EACH_ROW (r)
        marks[r] = negative ? below.marks[r] : above.marks[r];
    return scale_with(negative ? below.mean : above.mean, ONE_SIDED | (uint32_t)negative);
}

INLINE void pack(encoder *e, const group *g, unsigned b, block x, uint8_t *encoded)
{
    (void)e;
    record shape = signs_and_mean();
    block size;
    EACH_ROW (r)
        size.row[r] = w_as_floats(f_magnitude(x.row[r]));
    float total = block_total(size);
    bool finite = total <= FLT_MAX;
    /* The sign of a NaN differs between devices. */
    uint32_t marks[ROWS];
    EACH_ROW (r)
        marks[r] = finite ? f_signs(x.row[r]) : 0;
    float scale = finite ? total / BLOCK : float_of(NAN_BITS);
    if (RARELY(has_zero(x)) && finite && total > 0)
        scale = keep_zeros(x, total, marks);
    EACH_ROW (r)
        ((any_u32 *)(encoded + codes_at(shape, b)))[r] = marks[r];
    scale_store(encoded, shape, b, 0, scale);
    pad_group(encoded, shape, b, g);
}

INLINE block signed_block(float size, const any_u32 *signs)
{
    block x = block_splat(size);
    EACH_ROW (r)
        x.row[r] = f_flip(x.row[r], signs[r]);
    return x;
}

APART block unpack_with_zeros(uint32_t scale, const any_u32 *marks)
{
    float mean = float_of(scale & MAGNITUDE_BITS & ~(uint32_t)SPARED_BITS);
    if (scale & ONE_SIDED)
        return block_cleared(block_splat(scale & NEGATIVE_SIDE ? -mean : mean),
                             bitmap_inverse(bitmap_of_rows(marks)));
    bitmap none = {0, 0};
    return block_cleared(signed_block(mean, marks),
                         bitmap_with(bitmap_with(none, scale), scale >> PLACE_BITS));
}

INLINE block unpack(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    (void)d, (void)g;
    record shape = signs_and_mean();
    float scale = scale_load(encoded, shape, b, 0);
    const any_u32 *marks = (const any_u32 *)(encoded + codes_at(shape, b));
    if (RARELY(bits_of(scale) & SIGN_BIT))
        return unpack_with_zeros(bits_of(scale), marks);
    return signed_block(scale, marks);
}

#include <hvd/driver.h>

DEFINE_CODEC_KERNEL(onebit)

#ifdef TARGET_SCALAR

static size_t group_bytes(const hvd_parameters *parameters, size_t blocks, int terms)
{
    (void)parameters, (void)terms;
    return records_bytes(signs_and_mean(), blocks);
}

/* Decoding projects the block onto its signs, which keeps 1/128 of its energy at the least. */
static double limit(const hvd_parameters *parameters, size_t blocks)
{
    (void)parameters, (void)blocks;
    return 1;
}

DECLARE_KERNELS(hvd_codec_kernel, onebit);

const hvd_codec codec_onebit = {
    .name = "onebit",
    .summary = "signs, times each block's mean magnitude",
    .feedback = true,
    .group_bytes = group_bytes,
    .limit = limit,
    .kernels = KERNELS(onebit),
};

#endif
