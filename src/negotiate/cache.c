#include "src/negotiate/cache.h"

#include <string.h>

enum { PLACES = 2 * CACHE_SLOTS };

/* Where the key is in the index, or would go. */
static unsigned place_of(const cache *c, uint64_t key)
{
    unsigned place = key / 2 % PLACES;
    while (c->index[place] && c->slots[c->index[place] - 1].key != key)
        place = (place + 1) % PLACES;
    return place;
}

int cache_slot(const cache *c, uint64_t key)
{
    return c->index[place_of(c, key)] - 1;
}

void cache_store(cache *c, uint64_t key, uint64_t signature)
{
    uint16_t *found = &c->index[place_of(c, key)];
    if (!*found && c->used == CACHE_SLOTS)
        return;
    if (!*found)
        *found = (uint16_t)++c->used;
    c->slots[*found - 1].key = key;
    c->slots[*found - 1].signature = signature;
}

void cache_clear(cache *c)
{
    c->used = 0;
    memset(c->index, 0, sizeof c->index);
}
