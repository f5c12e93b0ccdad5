/* What a codec's source defines before it includes driver.h.
 *
 *   PEAK_LOW, PEAK_HIGH  The driver scales each group by a power of two, where needed, so that its
 *                        largest finite magnitude has a binary exponent in this range.
 *   KEEPS_NON_FINITE     A macro, if the codec itself carries Inf and NaN through. Otherwise it
 *                        never sees one, and a group that has one comes out as NaNs.
 *   SPREADS_ERRORS       A macro, if a value's error follows its block's size and not its own.
 *   BOUNDS_PEAK          A macro, if peak_bound(encoder, group) gives, after analyse, 1 to 16 times
 *                        the largest magnitude, or else 0 or infinity. Only with KEEPS_NON_FINITE.
 *   HAS_PLAIN_STAGES     A macro, if pack_plain and unpack_plain can stand in for pack and unpack
 *                        where packs_plain(encoder, b) and unpacks_plain(decoder, b) hold. Only
 *                        with BOUNDS_PEAK.
 *   PACKS_CHAINS         A macro, if a block's codes depend on the blocks before it in its run of
 *                        32. A type `chain` and open_chain, extend_chain and close_chain then take
 *                        the place of pack. One warp takes each run, in order.
 *   encoder, decoder     Types: a group's working state, shared by the team.
 *
 *   void analyse(encoder *, unsigned b, block x)                          each block
 *   void allot(encoder *, const group *)                                  one warp
 *   void pack(encoder *, const group *, unsigned b, block x, uint8_t *)   each block
 *   void seal(encoder *, const group *, uint8_t *)                        one warp
 *
 *   void unseal(decoder *, const group *, const uint8_t *)                one warp
 *   block unpack(const decoder *, const group *, unsigned b, const uint8_t *)
 *
 * Blocks run in any order, or at once; each stage sees all that the stages before it stored.
 * Between them, pack and seal write every byte of the encoded group. If a group is finite, so is
 * its decoding, and at most MAX_GROWTH times its largest magnitude. A group of zeros comes out as
 * zeros, whatever unpack says. */
#ifndef HVD_STAGES_H
#define HVD_STAGES_H

#include <hvd/block.h>

enum { MAX_GROWTH = 256 };

typedef struct group {
    const hvd_parameters *parameters;
    const void *shared; /* what the codec's earlier rounds have left for it */
    unsigned blocks;
    uint32_t position;  /* of its first block in the call */
    uint32_t seed;      /* differs between calls and between senders */
    uint32_t call_seed; /* differs between calls only */
    int terms;          /* how many nodes' data have been added up in it */
    int exponent;       /* the true values are those that the stages see, times 2^exponent */
    uint32_t use;       /* counts a name's calls, for a codec that takes things in turn */
} group;

#endif
