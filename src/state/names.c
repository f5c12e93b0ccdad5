#include "src/state/names.h"

#include "src/base/error.h"
#include "src/base/hash.h"

#include <stdlib.h>
#include <string.h>

void codec_state_free(codec_state *s)
{
    store_free(&s->residual);
    store_free(&s->momentum);
    store_free(&s->kept);
    *s = (codec_state){0};
}

named *names_find(const names *all, const char *name)
{
    named *n = NULL;
    HASH_FIND_STR(all->table, name, n);
    return n;
}

hvd_status names_take(names *all, const char *name, named **out)
{
    if ((*out = names_find(all, name)))
        return HVD_OK;
    size_t length = strlen(name);
    named *n = calloc(1, sizeof *n + length + 1);
    if (!n)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    memcpy(n->name, name, length + 1);
    n->hash = hash_text(0, name);
    n->marked = all->marked;
    HASH_ADD_KEYPTR(hh, all->table, n->name, length, n);
    if (!HASH_WAS_ADDED(n->hh)) {
        free(n);
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    }
    all->count++;
    *out = n;
    return HVD_OK;
}

void names_list(names *all, named *n)
{
    if (all->listed < MAX_STATELESS_NAMES || codec_state_holds(&n->state))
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
    HASH_DEL(all->table, n);
    all->count--;
    all->listed -= n->listed;
    release(n);
}

named *names_next(const names *all, const named *n)
{
    return n ? n->hh.next : all->table;
}

void names_free(names *all)
{
    named *first = all->table;
    HASH_CLEAR(hh, all->table);
    for (named *n = first, *next = NULL; n; n = next) {
        next = n->hh.next;
        release(n);
    }
    *all = (names){0};
}
