/* The stages of a codec that sends each value as the 16-bit float SIXTEEN_BIT_TYPE. */
#ifndef COMPRESS_SIXTEEN_H
#define COMPRESS_SIXTEEN_H

#include "compress/codec.h"

#include <hvd/stateless.h>

#define KEEPS_NON_FINITE

enum {
    SIXTEEN_BLOCK_BYTES = 2 * BLOCK,
    SIXTEEN_GROUP_BLOCKS = GROUP_BLOCKS / 2 /* as many bytes as a q8 group */
};

INLINE void pack(encoder *e, const group *g, unsigned b, block x, uint8_t *encoded)
{
    (void)e, (void)g;
    block_store_canonical(encoded + (size_t)b * SIXTEEN_BLOCK_BYTES, SIXTEEN_BIT_TYPE, x);
}

INLINE block unpack(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    (void)d, (void)g;
    return block_load(encoded + (size_t)b * SIXTEEN_BLOCK_BYTES, SIXTEEN_BIT_TYPE);
}

#ifdef TARGET_SCALAR
static size_t sixteen_group_bytes(const hvd_parameters *parameters, size_t blocks, int terms)
{
    (void)parameters, (void)terms;
    return blocks * SIXTEEN_BLOCK_BYTES;
}

static bool sixteen_shows_overflow(const hvd_parameters *parameters)
{
    (void)parameters;
    return true;
}

static const codec_extras sixteen_extras = {.shows_overflow = sixteen_shows_overflow};
#endif

#endif
