#include "src/coordinator/roster.h"

static size_t bucket_of(uint64_t key)
{
    return key >> (64 - ROSTER_BITS);
}

/* The link to the first in the bucket with at least this key. */
static entry **link_to(const roster *r, uint64_t key)
{
    entry **link = (entry **)&r->buckets[bucket_of(key)];
    while (*link && (*link)->key < key)
        link = &(*link)->next;
    return link;
}

void roster_add(roster *r, entry *added)
{
    entry **link = link_to(r, added->key);
    added->next = *link;
    *link = added;
    r->count++;
}

void roster_remove(roster *r, entry *removed)
{
    entry **link = link_to(r, removed->key);
    while (*link != removed)
        link = &(*link)->next;
    *link = removed->next;
    r->count--;
}

entry *roster_find(const roster *r, uint64_t key)
{
    entry *e = *link_to(r, key);
    return e && e->key == key ? e : NULL;
}

static entry *first_after(const roster *r, size_t bucket)
{
    while (++bucket < 1 << ROSTER_BITS)
        if (r->buckets[bucket])
            return r->buckets[bucket];
    return NULL;
}

entry *roster_from(const roster *r, uint64_t least)
{
    entry *e = *link_to(r, least);
    return e || r->count == 0 ? e : first_after(r, bucket_of(least));
}

entry *roster_next(const roster *r, const entry *e)
{
    return e->next ? e->next : first_after(r, bucket_of(e->key));
}
