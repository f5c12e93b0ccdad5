/* q-trellis: q with less error for more work. It sends as many bytes, but finds its codes by a
 * search, and shares its bits over groups twice as large.
 *
 * A chain is the blocks with four rows of codes in a batch. The others are coded as in q. */
#define HAS_PLAIN_STAGES
#define MOST_BLOCKS (2 * GROUP_BLOCKS)
#define NEEDS_ALL_REGISTERS
#define PACKS_CHAINS

#include "compress/rotated_budget.h"
#include "compress/trellis.h"

typedef struct chain {
    trellis_costs cost;
    trellis_block kept[LANES];
} chain;

INLINE bool is_chained(uint32_t place)
{
    return is_coded(place) && !(place & PLACE_SHORT);
}

INLINE void open_chain(chain *links)
{
    links->cost = trellis_start();
}

APART void pack_short(encoder *e, const group *g, unsigned b, block x, uint8_t *encoded)
{
    pack_block(e, g, b, e->place[b] | PLACE_SHORT, x, encoded, false, NULL);
}

INLINE void extend_chain(chain *links, encoder *e, const group *g, unsigned b, block x,
                         uint8_t *encoded)
{
    uint32_t place = e->place[b];
    if (RARELY(place & PLACE_SHORT))
        pack_short(e, g, b, x, encoded);
    if (!is_chained(place))
        return;
    unsigned width = place & PLACE_WIDTH;
    block y = rotate_block(e, g, b, place & ~(uint32_t)PLACE_SHORT, x, encoded);
    links->cost =
        trellis_extend(links->cost, y, width, &trellis_companders[width], &links->kept[b % LANES]);
}

APART void close_chain(const chain *links, encoder *e, unsigned first, unsigned end,
                       uint8_t *encoded)
{
    words state = trellis_best_state(links->cost);
    for (unsigned b = end; b-- > first;) {
        unsigned width = e->place[b] & PLACE_WIDTH;
        if (is_chained(e->place[b]))
            e->divisor[b] =
                trellis_store(encoded + codes_start(e->place[b]), &links->kept[b % LANES], width,
                              &trellis_companders[width], &state);
    }
}

INLINE const uint8_t *codes_before(const decoder *d, unsigned b, const uint8_t *encoded)
{
    while (b % LANES > 0)
        if (is_chained(d->place[--b]))
            return encoded + codes_start(d->place[b]);
    return NULL;
}

INLINE block unpack_as(const decoder *d, const group *g, unsigned b, uint32_t place,
                       const uint8_t *encoded)
{
    if (RARELY(!is_coded(place)))
        return block_without_codes(place, encoded);
    unsigned width = place & PLACE_WIDTH;
    block y = place & PLACE_SHORT
                  ? levels_of_block(d, b, place, encoded)
                  : trellis_load(encoded + codes_start(place), codes_before(d, b, encoded), width,
                                 &trellis_companders[width], d->scale[b]);
    return restore_block(d, g, b, place, y, encoded);
}

APART block unpack(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    return unpack_as(d, g, b, d->place[b], encoded);
}

INLINE block unpack_plain(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    return unpack_as(d, g, b, as_plain(d->place[b]), encoded);
}

#include <hvd/driver.h>

DEFINE_CODEC_KERNEL(q_trellis)

#ifdef TARGET_SCALAR

DECLARE_KERNELS(hvd_codec_kernel, q_trellis);

const hvd_codec codec_q_trellis = {
    .name = "q-trellis",
    .summary = "q with less error for more work; q becomes this where the link leaves time",
    .parameters = BUDGET_PARAMETERS,
    .group_bytes = group_bytes,
    .group_blocks = MOST_BLOCKS,
    .limit = limit,
    .kernels = KERNELS(q_trellis),
    .extras = &(const codec_extras){BUDGET_EXTRAS, .refined = &codec_q_trellis},
};

#endif
