/* dithering: magnitudes rounded at random to even or natural levels of the block's norm. */
#include "compress/dither.h"

enum { STEPS, LEVELS, NORM };
enum { MAX_NATURAL = 127 }; /* a lower level would not be a normal float */

INLINE ladder ladder_for(const hvd_parameters *parameters)
{
    ladder l = {(unsigned)parameters->value[STEPS], parameters->value[LEVELS] != 0};
    if (l.natural && l.levels > MAX_NATURAL)
        l.levels = MAX_NATURAL;
    return l;
}

INLINE void pack(encoder *e, const group *g, unsigned b, block x, uint8_t *encoded)
{
    (void)e;
    float scale = peak_of(x);
    if (g->parameters->value[NORM] != 0 && scale > 0)
        scale *= norm_in_peaks(x, scale);
    dither(g, b, x, scale, ladder_for(g->parameters), encoded);
}

INLINE block unpack(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    (void)d;
    return undither(b, ladder_for(g->parameters), encoded);
}

#include <hvd/driver.h>

DEFINE_CODEC_KERNEL(dithering)

#ifdef TARGET_SCALAR

static size_t group_bytes(const hvd_parameters *parameters, size_t blocks, int terms)
{
    (void)terms;
    return records_bytes(ladder_record(ladder_for(parameters)), blocks);
}

static double limit(const hvd_parameters *parameters, size_t blocks)
{
    /* Noise swells the L2 norm, so errors multiply from one encoding to the next, and do not add.
     */
    if (parameters->value[NORM] != 0)
        return INFINITY;
    ladder l = ladder_for(parameters);
    /* Between two powers of two, the variance is at most an eighth of the value squared. */
    double variance = l.natural ? 0.125 + variance_of_steps(double_power(1 - (int)l.levels))
                                : variance_of_steps(1.0 / l.levels);
    return allow_for_chance(variance, blocks);
}

DECLARE_KERNELS(hvd_codec_kernel, dithering);

const hvd_codec codec_dithering = {
    .name = "dithering",
    .summary = "magnitudes rounded at random to levels of the block's norm",
    .parameters = {[STEPS] = {"steps", "levels above zero", HVD_WHOLE_NUMBER, 1, 32767, 7,
                              .required = true},
                   [LEVELS] = {"levels", "evenly spaced, or powers of two", HVD_WORD,
                               .words = "linear|natural"},
                   [NORM] = {"norm", "the top level", HVD_WORD, .words = "max|l2"}},
    .group_bytes = group_bytes,
    .limit = limit,
    .kernels = KERNELS(dithering),
};

#endif
