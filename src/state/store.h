/* A buffer that outlasts calls, in host memory or on a GPU. A zeroed store is empty. */
#ifndef STATE_STORE_H
#define STATE_STORE_H

#include <hvd.h>

typedef struct store {
    char *data; /* aligned to 256 bytes */
    size_t bytes;
    int device; /* or HOST_MEMORY */
} store;

/* Gives the store this size and place. At the same size it keeps its contents; otherwise it holds
 * zeros. If that fails, it is as it was. */
hvd_status store_fit(store *s, size_t bytes, int place);
void store_free(store *s);
/* Gives `to` the size, place and contents of `from`, in the memory that it has if that suits. */
hvd_status store_copy(store *to, const store *from);

/* The other side is host memory. */
hvd_status store_read(const store *s, size_t at, void *to, size_t bytes);
hvd_status store_write(store *s, size_t at, const void *from, size_t bytes);

#endif
