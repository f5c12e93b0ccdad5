#include "src/negotiate/cache.h"

int cache_find(const cache *c, uint64_t key)
{
    const entry *e = table_find(&c->by_key, key);
    return e ? (int)(CONTAINER_OF(e, cache_slot, entry) - c->slots) : NO_SLOT;
}

void cache_store(cache *c, uint64_t key, uint64_t signature)
{
    int slot = cache_find(c, key);
    if (slot == NO_SLOT && c->by_key.count < CACHE_SLOTS) {
        slot = (int)c->by_key.count;
        c->slots[slot].entry.key = key;
        table_add(&c->by_key, &c->slots[slot].entry);
    }
    if (slot != NO_SLOT)
        c->slots[slot].signature = signature;
}

void cache_clear(cache *c)
{
    c->by_key = (table){0};
}
