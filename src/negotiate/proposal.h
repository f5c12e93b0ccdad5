/* A proposal is what a rank, or after merging a set of ranks, is ready to do: its blocking call,
 * and those of its asynchronous calls that all of them have. */
#ifndef NEGOTIATE_PROPOSAL_H
#define NEGOTIATE_PROPOSAL_H

#include "compress/kernel.h"
#include "src/negotiate/cache.h"

enum {
    EAGER_BYTES = 32 << 10, /* the most data, as wide elements, that can ride along */
    MAX_LISTED = 1024
};

/* A signature that is no call's: the ranks differ, or one has refused its arguments. */
#define NO_SIGNATURE 0

enum {
    SOME_NOT_BLOCKING = 1,
    SOME_JOINED = 2,
    SOME_STALE = 4, /* a cached name has come with another signature */
    ALL_JOINED = 8, /* it then agrees with any other proposal */
    SOME_LARGE = 16 /* a call's range check is needed */
};

typedef struct listed {
    uint64_t key, signature;
} listed;

typedef struct proposal {
    uint64_t signature; /* of the blocking call */
    uint64_t horizon;   /* see queue.h */
    uint64_t upto; /* the last key that the list covers; the next proposal goes on from there */
    int32_t newly_joined; /* the highest such rank, or -1 */
    uint16_t flags;
    uint16_t eager_count, slot_words, listed_count;
    uint8_t eager_kind, eager_op;
    /* The eager; a bit for each slot of the cache; the list, in key order. */
    _Alignas(16) unsigned char sections[];
} proposal;

enum {
    PROPOSAL_BYTES = sizeof(proposal) + EAGER_BYTES + CACHE_SLOTS / 8 + MAX_LISTED * sizeof(listed)
};

static inline uint64_t *proposal_slots(const proposal *b)
{
    return (uint64_t *)b->sections + (b->eager_count * element_size(b->eager_kind) + 7) / 8;
}

static inline listed *proposal_list(const proposal *b)
{
    return (listed *)(proposal_slots(b) + b->slot_words);
}

static inline size_t proposal_bytes(const proposal *b)
{
    return (size_t)((const char *)(proposal_list(b) + b->listed_count) - (const char *)b);
}

/* An exchange_merge, whose argument points to the lane_set that adds eagers. */
size_t proposal_merge(void *lanes, const void *lower, const void *higher, void *out);

/* The calls that a final proposal has matched, in turn; the blocking one has the key 0. Start
 * `cursor` at 0. */
bool proposal_next(const proposal *b, const cache *known, size_t *cursor, listed *out);

#endif
