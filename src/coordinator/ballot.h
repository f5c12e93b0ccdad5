/* A ballot is what a rank, or after merging a set of ranks, is ready to do: its blocking call, and
 * those of its asynchronous calls that all of them have. */
#ifndef COORDINATOR_BALLOT_H
#define COORDINATOR_BALLOT_H

#include "compress/kernel.h"
#include "src/coordinator/cache.h"

enum {
    RIDER_BYTES = 32 << 10, /* the most data, as wide elements, that can ride along */
    MOST_LISTED = 1024
};

/* A signature that is no call's: the ranks differ, or one has refused its arguments. */
#define SPOILT 0

enum {
    SOME_NOT_BLOCKING = 1,
    SOME_JOINED = 2,
    SOME_STALE = 4, /* a cached name has come with another signature */
    ALL_JOINED = 8, /* it then agrees with any other ballot */
    SOME_LARGE = 16 /* a call's range check is needed */
};

typedef struct listed {
    uint64_t key, signature;
} listed;

typedef struct ballot {
    uint64_t signature; /* of the blocking call */
    uint64_t horizon;   /* see queue.h */
    uint64_t upto;      /* the last key that the list covers; the next ballot goes on from there */
    int32_t newly_joined; /* the highest such rank, or -1 */
    uint16_t flags;
    uint16_t rider_count, slot_words, listed_count;
    uint8_t rider_kind, rider_op;
    /* The rider; a bit for each slot of the cache; the list, in key order. */
    _Alignas(16) unsigned char sections[];
} ballot;

enum {
    BALLOT_BYTES = sizeof(ballot) + RIDER_BYTES + CACHE_SLOTS / 8 + MOST_LISTED * sizeof(listed)
};

static inline uint64_t *ballot_slots(const ballot *b)
{
    return (uint64_t *)b->sections + (b->rider_count * element_size(b->rider_kind) + 7) / 8;
}

static inline listed *ballot_list(const ballot *b)
{
    return (listed *)(ballot_slots(b) + b->slot_words);
}

static inline size_t ballot_bytes(const ballot *b)
{
    return (size_t)((const char *)(ballot_list(b) + b->listed_count) - (const char *)b);
}

/* An exchange_merge, whose argument points to the lane_set that adds riders. */
size_t ballot_merge(void *lanes, const void *lower, const void *higher, void *out);

/* The calls that a final ballot has matched, in turn; the blocking one has the key 0. Start
 * `cursor` at 0. */
bool ballot_next(const ballot *b, const cache *known, size_t *cursor, listed *out);

#endif
