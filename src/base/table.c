#include "src/base/table.h"

static size_t bucket_of(uint64_t key)
{
    return key >> (64 - TABLE_BITS);
}

/* The link to the first in the bucket with at least this key. */
static entry **link_to(const table *r, uint64_t key)
{
    entry **link = (entry **)&r->buckets[bucket_of(key)];
    while (*link && (*link)->key < key)
        link = &(*link)->next;
    return link;
}

void table_add(table *r, entry *added)
{
    entry **link = link_to(r, added->key);
    added->next = *link;
    *link = added;
    r->count++;
}

void table_remove(table *r, entry *removed)
{
    entry **link = link_to(r, removed->key);
    while (*link != removed)
        link = &(*link)->next;
    *link = removed->next;
    r->count--;
}

entry *table_find(const table *r, uint64_t key)
{
    entry *e = *link_to(r, key);
    return e && e->key == key ? e : NULL;
}

static entry *first_after(const table *r, size_t bucket)
{
    while (++bucket < 1 << TABLE_BITS)
        if (r->buckets[bucket])
            return r->buckets[bucket];
    return NULL;
}

entry *table_from(const table *r, uint64_t least)
{
    entry *e = *link_to(r, least);
    return e || r->count == 0 ? e : first_after(r, bucket_of(least));
}

entry *table_next(const table *r, const entry *e)
{
    return e->next ? e->next : first_after(r, bucket_of(e->key));
}
