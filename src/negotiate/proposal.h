/* A proposal lists the calls that a rank is ready to run. Two proposals merge into the calls that
 * both have, so the merge of all ranks' proposals, the decision, has those that all can run. */
#ifndef NEGOTIATE_PROPOSAL_H
#define NEGOTIATE_PROPOSAL_H

#include "compress/kernel.h"
#include "src/negotiate/cache.h"
#include "src/net/exchange.h"

enum { MAX_LISTED = 1024, ANY_SHIFT = INT8_MIN /* which agrees with any link_shift */ };

/* No call has this signature. It says that ranks differ, or that one has refused its arguments. */
#define NO_SIGNATURE 0

enum {
    SOME_NOT_BLOCKING = 1, /* some rank has no blocking call to run yet */
    SOME_JOINED = 2,
    SOME_STALE = 4,        /* a cached name has come with another signature */
    ALL_JOINED = 8,        /* such a proposal agrees with any other */
    SOME_MAY_OVERFLOW = 16 /* some call's input is large enough for that */
};

/* An asynchronous call that is not in the cache. An eager one never is, since its data comes along.
 */
typedef struct listed {
    uint64_t key, signature;
    unsigned char eager[SCALAR_BYTES];
    uint32_t eager_count;
    uint16_t eager_type, eager_op;
} listed;

typedef struct proposal {
    uint64_t signature;   /* of the blocking call */
    uint64_t horizon;     /* merged by maximum, for the engine's queue */
    uint64_t last_key;    /* that the list covers; the next proposal's list goes on from there */
    int32_t newly_joined; /* the highest such rank, or -1 */
    uint32_t eager_count;
    uint16_t listed_count;
    uint8_t bitmap_words, flags;
    uint8_t eager_type, eager_op;
    int8_t link_shift; /* merged to the one nearest 0, or to 0 if their signs differ */
    /* Three arrays follow: the blocking call's eager data, a bit for each slot of the cache, and
     * the list of other calls in key order. */
    _Alignas(uint64_t) unsigned char arrays[];
} proposal;

enum {
    PROPOSAL_BYTES = sizeof(proposal) + EAGER_BYTES + CACHE_SLOTS / 8 + MAX_LISTED * sizeof(listed)
};

_Static_assert((int)PROPOSAL_BYTES <= (int)EXCHANGE_BYTES,
               "a proposal must fit an exchange, and with less eager data an outbox");
_Static_assert(sizeof(proposal) + 2 * sizeof(double) <= OUTBOX_FIRST_LINE,
               "a scalar sum should take one cache line");

static inline uint64_t *proposal_bitmap(const proposal *p)
{
    return (uint64_t *)p->arrays + (p->eager_count * element_size(p->eager_type) + 7) / 8;
}

static inline listed *proposal_list(const proposal *p)
{
    return (listed *)(proposal_bitmap(p) + p->bitmap_words);
}

static inline size_t proposal_bytes(const proposal *p)
{
    return (size_t)((const char *)(proposal_list(p) + p->listed_count) - (const char *)p);
}

/* An exchange_merge. Its argument points to the lane_set that reduces the eager data. */
size_t proposal_merge(void *lanes, const void *lower, const void *higher, void *out);

#endif
