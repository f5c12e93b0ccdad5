/* The names that the ranks have agreed on before, each with the signature that its next call should
 * have. A call that has it is announced by one bit. All ranks change their caches alike. */
#ifndef NEGOTIATE_CACHE_H
#define NEGOTIATE_CACHE_H

#include "src/base/table.h"

enum { CACHE_SLOTS = 4096, NO_SLOT = -1 };

typedef struct cache_slot {
    entry entry;
    uint64_t signature;
} cache_slot;

/* A zeroed one is empty. Slots are used in order. */
typedef struct cache {
    table by_key;
    cache_slot slots[CACHE_SLOTS];
} cache;

int cache_find(const cache *c, uint64_t key);
/* A full cache takes no new key. */
void cache_store(cache *c, uint64_t key, uint64_t signature);
void cache_clear(cache *c);

#endif
