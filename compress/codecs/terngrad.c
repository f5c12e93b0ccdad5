/* terngrad: zero, or the block's largest magnitude with the value's sign, at random. */
#define NEEDS_REGISTERS
#include "compress/dither.h"

INLINE ladder ternary(void)
{
    ladder l = {1, false};
    return l;
}

INLINE void pack(encoder *e, const group *g, unsigned b, block x, uint8_t *encoded)
{
    (void)e;
    float scale = peak_of(x);
    float clip = (float)g->parameters->value[0];
    if (clip > 0 && scale > 0) {
        float reach = clip * norm_in_peaks(x, scale) * 0.08838835F; /* 1 / sqrt(BLOCK) */
        scale *= reach < 1 ? reach : 1;
    }
    dither(g, b, x, scale, ternary(), encoded);
}

INLINE block unpack(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    (void)d, (void)g;
    return undither(b, ternary(), encoded);
}

#include <hvd/driver.h>

DEFINE_CODEC_KERNEL(terngrad)

#ifdef TARGET_SCALAR

static size_t group_bytes(const hvd_parameters *parameters, size_t blocks, int terms)
{
    (void)parameters, (void)terms;
    return records_bytes(ladder_record(ternary()), blocks);
}

/* Clipping lowers the variance, and cuts off less than the whole energy. */
static double limit(const hvd_parameters *parameters, size_t blocks)
{
    return allow_for_chance(variance_of_steps(1), blocks) + (parameters->value[0] > 0);
}

DECLARE_KERNELS(hvd_codec_kernel, terngrad);

const hvd_codec codec_terngrad = {
    .name = "terngrad",
    .summary = "zero or the block's largest magnitude, at random",
    .parameters = {{"clip", "clips at this many times the block's rms; 0 does not", HVD_NUMBER,
                    .most = 100}},
    .group_bytes = group_bytes,
    .limit = limit,
    .kernels = KERNELS(terngrad),
};

#endif
