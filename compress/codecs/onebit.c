/* onebit: each value's sign, times its block's mean magnitude. */
#include "compress/quantiser.h"

#define KEEPS_NON_FINITE /* such a block's scale is NaN */

enum { PEAK_LOW = -30, PEAK_HIGH = 64 };

INLINE record signs_and_mean(void)
{
    record shape = {1, 1};
    return shape;
}

INLINE void pack(encoder *e, const group *g, unsigned b, block x, uint8_t *encoded)
{
    (void)e;
    record shape = signs_and_mean();
    block size;
    EACH_ROW (r)
        size.row[r] = w_as_floats(f_magnitude(x.row[r]));
    float total = f_sum(f_add(f_add(size.row[0], size.row[1]), f_add(size.row[2], size.row[3])));
    bool finite = total <= FLT_MAX;
    /* The sign of a NaN differs between devices. */
    EACH_ROW (r)
        ((any_u32 *)(encoded + codes_at(shape, b)))[r] = finite ? f_signs(x.row[r]) : 0;
    scale_store(encoded, shape, b, 0, finite ? total / BLOCK : float_of(NAN_BITS));
    pad_group(encoded, shape, b, g);
}

INLINE block unpack(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    (void)d, (void)g;
    record shape = signs_and_mean();
    block x = block_splat(scale_load(encoded, shape, b, 0));
    EACH_ROW (r)
        x.row[r] = f_flip(x.row[r], ((const any_u32 *)(encoded + codes_at(shape, b)))[r]);
    return x;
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
