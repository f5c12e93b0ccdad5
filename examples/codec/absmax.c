/* A codec from outside the library; docs/writing-a-codec.md walks through it.
 *
 * absmax:B sends a block as its largest magnitude, then each value rounded to the nearest of
 * 2^B - 1 even levels from minus that to plus that. */
#define NEEDS_REGISTERS /* on a GPU, fewer thread blocks with more registers each */

#include <hvd/codes.h>
#include <hvd/stateless.h>

enum { PEAK_LOW = -60, PEAK_HIGH = 60 };

EVERYWHERE unsigned bits(const hvd_parameters *parameters)
{
    return (unsigned)parameters->value[0];
}

/* The levels are -top .. top. */
EVERYWHERE unsigned top(const hvd_parameters *parameters)
{
    return (1U << (bits(parameters) - 1)) - 1;
}

EVERYWHERE size_t block_bytes(const hvd_parameters *parameters)
{
    return sizeof(float) + (size_t)bits(parameters) * UNIT;
}

INLINE void pack(encoder *e, const group *g, unsigned b, block x, uint8_t *encoded)
{
    (void)e;
    uint8_t *to = encoded + b * block_bytes(g->parameters);
    float step = float_of(w_largest(block_peaks(x))) / (float)top(g->parameters);
    float inverse = step >= FLT_MIN ? 1 / step : 0;
    codes c;
    EACH_ROW (r)
        c.row[r] = w_add(f_round(f_scale(x.row[r], inverse)), w_splat(top(g->parameters)));
    *(any_float *)to = step;
    codes_store(to + sizeof step, c, bits(g->parameters));
}

INLINE block unpack(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    (void)d;
    const uint8_t *from = encoded + b * block_bytes(g->parameters);
    codes c = codes_load(from + sizeof(float), bits(g->parameters));
    block levels;
    EACH_ROW (r)
        levels.row[r] = w_to_floats(w_sub(c.row[r], w_splat(top(g->parameters))));
    return block_scale(levels, *(const any_float *)from);
}

#include <hvd/driver.h>

DEFINE_CODEC_KERNEL(absmax)

#ifdef TARGET_SCALAR
static size_t group_bytes(const hvd_parameters *parameters, size_t blocks, int terms)
{
    (void)terms;
    return blocks * block_bytes(parameters);
}

DECLARE_KERNELS(hvd_codec_kernel, absmax);

const hvd_codec absmax_codec = {
    .size = sizeof(hvd_codec),
    .name = "absmax",
    .summary = "even levels up to each block's largest magnitude",
    .parameters = {{"bits", "bits a value", HVD_WHOLE_NUMBER, .least = 2, .most = 8, .usual = 4}},
    .feedback = true,
    .group_bytes = group_bytes,
    .kernels = KERNELS(absmax),
};
#endif
