/* q1 .. q8: rotated blocks, each value rounded to its nearest level. */
#define HAS_PLAIN_STAGES

#include "compress/rotated_budget.h"

APART void pack(encoder *e, const group *g, unsigned b, block x, uint8_t *encoded)
{
    pack_block(e, g, b, e->place[b], x, encoded, false, NULL);
}

INLINE bool packs_plain(const encoder *e, unsigned b)
{
    return is_plain(e->place[b]);
}

INLINE void pack_plain(encoder *e, const group *g, unsigned b, block x, uint8_t *encoded)
{
    pack_block(e, g, b, as_plain(e->place[b]), x, encoded, false, NULL);
}

APART block unpack(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    return unpack_block(d, g, b, d->place[b], encoded);
}

INLINE block unpack_plain(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    return unpack_block(d, g, b, as_plain(d->place[b]), encoded);
}

#include <hvd/driver.h>

DEFINE_CODEC_KERNEL(q)

#ifdef TARGET_SCALAR

DECLARE_KERNELS(hvd_codec_kernel, q);

const hvd_codec codec_q = {
    .name = "q",
    .summary = "rotated blocks, with bits spent where the energy is",
    .parameters = BUDGET_PARAMETERS,
    .group_bytes = group_bytes,
    .limit = limit,
    .kernels = KERNELS(q),
    .extras = &(const codec_extras){BUDGET_EXTRAS, .refined = &codec_q_trellis},
};

#endif
