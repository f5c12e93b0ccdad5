/* Hash tables are uthash's. Include this in place of uthash.h, which would otherwise exit when it
 * runs out of memory. */
#ifndef BASE_HASH_TABLE_H
#define BASE_HASH_TABLE_H

#include <stddef.h>

/* All tables allocate here, so that the tests can make any of their allocations fail. */
void *hash_table_allocate(size_t bytes);

#define HASH_NONFATAL_OOM 1
#define uthash_malloc(bytes) hash_table_allocate(bytes)
#include <uthash.h>

/* After a HASH_ADD with this UT_hash_handle: false if there was no memory, and nothing was added.
 */
#define HASH_WAS_ADDED(handle) ((handle).tbl != NULL)

#endif
