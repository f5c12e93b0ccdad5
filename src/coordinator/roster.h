/* A table of things by 64-bit key, which allocates nothing and can be walked in key order. Keys
 * should be spread evenly, as hashes are. */
#ifndef COORDINATOR_ROSTER_H
#define COORDINATOR_ROSTER_H

#include <stddef.h>
#include <stdint.h>

enum { ROSTER_BITS = 8 };

/* Part of the thing itself. */
typedef struct entry {
    uint64_t key;
    struct entry *next;
} entry;

typedef struct roster {
    size_t count;
    entry *buckets[1 << ROSTER_BITS];
} roster;

#define HOLDER_OF(pointer, type, field) ((type *)((char *)(pointer)-offsetof(type, field)))

void roster_add(roster *r, entry *added);
void roster_remove(roster *r, entry *removed);
/* These give NULL if there is none. */
entry *roster_find(const roster *r, uint64_t key);
entry *roster_from(const roster *r, uint64_t least);
entry *roster_next(const roster *r, const entry *e);

#endif
