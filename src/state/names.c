#include "src/state/names.h"

#include "src/base/error.h"
#include "src/base/hash.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_BUCKETS = 64 };

void codec_state_free(codec_state *s)
{
    store_free(&s->residual);
    store_free(&s->momentum);
    store_free(&s->kept);
    *s = (codec_state){0};
}

static named **bucket_of(const names *all, uint64_t hash)
{
    return &all->buckets[hash & (all->bucket_count - 1)];
}

named *names_find(const names *all, const char *name)
{
    uint64_t hash = hash_text(0, name);
    named *n = all->buckets ? *bucket_of(all, hash) : NULL;
    while (n && (n->hash != hash || strcmp(n->name, name) != 0))
        n = n->next;
    return n;
}

static void insert(names *all, named *n)
{
    n->next = *bucket_of(all, n->hash);
    *bucket_of(all, n->hash) = n;
}

/* Without the memory to grow, the chains just get longer. */
static void grow(names *all)
{
    names larger = *all;
    larger.bucket_count = all->buckets ? 2 * all->bucket_count : FIRST_BUCKETS;
    larger.buckets = (named **)calloc(larger.bucket_count, sizeof(named *));
    if (!larger.buckets)
        return;
    for (named *n = names_next(all, NULL), *next = NULL; n; n = next) {
        next = names_next(all, n);
        insert(&larger, n);
    }
    free((void *)all->buckets);
    *all = larger;
}

hvd_status names_take(names *all, const char *name, named **out)
{
    if ((*out = names_find(all, name)))
        return HVD_OK;
    if (all->count >= all->bucket_count)
        grow(all);
    size_t length = strlen(name);
    named *n = all->buckets ? calloc(1, sizeof *n + length + 1) : NULL;
    if (!n)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    memcpy(n->name, name, length + 1);
    n->hash = hash_text(0, name);
    n->marked = all->marked;
    insert(all, n);
    all->count++;
    *out = n;
    return HVD_OK;
}

void names_list(names *all, named *n)
{
    if (all->listed < MOST_PLAIN_NAMES || codec_state_holds(&n->state))
        names_keep(all, n);
}

void names_keep(names *all, named *n)
{
    all->listed += !n->listed;
    n->listed = true;
}

uint64_t *names_uses(names *all, named *n)
{
    if (!*n->name)
        return &all->unnamed_uses;
    return n->listed ? &n->state.uses : &all->unlisted_uses;
}

static void release(named *n)
{
    codec_state_free(&n->state);
    codec_state_free(&n->mark);
    store_free(&n->work);
    store_free(&n->next_kept);
    free(n);
}

void names_remove(names *all, named *n)
{
    named **link = bucket_of(all, n->hash);
    while (*link != n)
        link = &(*link)->next;
    *link = n->next;
    all->count--;
    all->listed -= n->listed;
    release(n);
}

named *names_next(const names *all, const named *n)
{
    if (n && n->next)
        return n->next;
    size_t bucket = n ? (size_t)(bucket_of(all, n->hash) - all->buckets) + 1 : 0;
    while (bucket < all->bucket_count && !all->buckets[bucket])
        bucket++;
    return bucket < all->bucket_count ? all->buckets[bucket] : NULL;
}

void names_free(names *all)
{
    for (size_t bucket = 0; bucket < all->bucket_count; bucket++) {
        for (named *n = all->buckets[bucket], *next = NULL; n; n = next) {
            next = n->next;
            release(n);
        }
    }
    free((void *)all->buckets);
    *all = (names){0};
}
