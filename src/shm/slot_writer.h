/* Copies host memory into a slot that other cores will read.
 *
 * Plain stores are best while those cores share a cache with this one. Otherwise each store must
 * win its line back, and streaming past the caches is several times faster. A virtual machine hides
 * which is the case, and changes it, so a writer times both. */
#ifndef SHM_SLOT_WRITER_H
#define SHM_SLOT_WRITER_H

#include <stddef.h>

typedef enum store_kind { PLAIN_STORES, STREAMING_STORES, STORE_KINDS } store_kind;

/* Starts zeroed. */
typedef struct slot_writer {
    double cost[STORE_KINDS]; /* seconds a byte, or 0 if untried */
    unsigned long copies;
} slot_writer;

/* A release store that follows publishes the bytes. */
void slot_write(slot_writer *w, void *to, const void *from, size_t bytes);

/* The two halves of its choice. */
store_kind slot_writer_choose(const slot_writer *w);
void slot_writer_learn(slot_writer *w, store_kind kind, double cost);

#endif
