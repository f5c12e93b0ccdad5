/* A table of things by 64-bit key. Keys should be spread evenly, as hashes are.
 *
 * Negotiation needs two things of it that a general hash table lacks. Adding never allocates, and
 * so cannot fail on one rank alone, and every rank walks it in the same order: that of the keys. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include <stddef.h>
#include <stdint.h>

enum { TABLE_BITS = 8 };

/* A member of the thing itself. */
typedef struct entry {
    uint64_t key;
    struct entry *next;
} entry;

/* A zeroed one is empty. */
typedef struct table {
    size_t count;
    entry *buckets[1 << TABLE_BITS];
} table;

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

void table_add(table *t, entry *added);
void table_remove(table *t, entry *removed);
/* These give NULL if there is none. */
entry *table_find(const table *t, uint64_t key);
entry *table_from(const table *t, uint64_t least);
entry *table_next(const table *t, const entry *e);

#define EACH_ENTRY(e, t) for (entry *e = table_from(t, 0); e; e = table_next(t, e))

#endif
