/* Names that ranks have agreed on before, each with the signature that its next call should have.
 * A call that has it is announced by one bit. All ranks change their caches alike. */
#ifndef NEGOTIATE_CACHE_H
#define NEGOTIATE_CACHE_H

#include <stdint.h>

enum { CACHE_SLOTS = 4096, NO_SLOT = -1 };

/* A zeroed one is empty. */
typedef struct cache {
    int used;
    struct {
        uint64_t key, signature;
    } slots[CACHE_SLOTS];
    uint16_t index[2 * CACHE_SLOTS]; /* by key: a slot plus one, or 0 */
} cache;

int cache_slot(const cache *c, uint64_t key);
/* A full cache takes no new key. */
void cache_store(cache *c, uint64_t key, uint64_t signature);
void cache_clear(cache *c);

#endif
