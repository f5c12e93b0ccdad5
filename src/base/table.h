/* A table of things by 64-bit key, which allocates nothing and can be walked in key order. Keys
 * should be spread evenly, as hashes are. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include <stddef.h>
#include <stdint.h>

enum { TABLE_BITS = 8 };

/* Part of the thing itself. */
typedef struct entry {
    uint64_t key;
    struct entry *next;
} entry;

typedef struct table {
    size_t count;
    entry *buckets[1 << TABLE_BITS];
} table;

#define HOLDER_OF(pointer, type, field) ((type *)((char *)(pointer)-offsetof(type, field)))

void table_add(table *r, entry *added);
void table_remove(table *r, entry *removed);
/* These give NULL if there is none. */
entry *table_find(const table *r, uint64_t key);
entry *table_from(const table *r, uint64_t least);
entry *table_next(const table *r, const entry *e);

#endif
