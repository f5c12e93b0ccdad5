#include "src/base/table.h"

#include <assert.h>

static size_t bucket_of(uint64_t key)
{
    return key >> (64 - TABLE_BITS);
}

/* The link to the first in the bucket with at least this key. */
static entry **link_to(const table *t, uint64_t key)
{
    entry **link = (entry **)&t->buckets[bucket_of(key)];
    while (*link && (*link)->key < key)
        link = &(*link)->next;
    return link;
}

void table_add(table *t, entry *added)
{
    entry **link = link_to(t, added->key);
    added->next = *link;
    *link = added;
    t->count++;
}

void table_remove(table *t, entry *removed)
{
    entry **link = link_to(t, removed->key);
    while (*link != removed) {
        assert(*link);
        link = &(*link)->next;
    }
    *link = removed->next;
    t->count--;
}

entry *table_find(const table *t, uint64_t key)
{
    entry *e = *link_to(t, key);
    return e && e->key == key ? e : NULL;
}

static entry *first_after(const table *t, size_t bucket)
{
    while (++bucket < 1 << TABLE_BITS)
        if (t->buckets[bucket])
            return t->buckets[bucket];
    return NULL;
}

entry *table_from(const table *t, uint64_t least)
{
    if (t->count == 0)
        return NULL;
    entry *e = *link_to(t, least);
    return e ? e : first_after(t, bucket_of(least));
}

entry *table_next(const table *t, const entry *e)
{
    return e->next ? e->next : first_after(t, bucket_of(e->key));
}
