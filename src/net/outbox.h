/* One rank's messages to one other, through memory that they share.
 *
 * Only the sender writes an outbox. Its flag and the first bytes of its message are in one cache
 * line, so a small message costs one transfer between cores. Nothing says that a message has been
 * read: the sender must know that from elsewhere before it sends the next. */
#ifndef NET_OUTBOX_H
#define NET_OUTBOX_H

#include <assert.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { OUTBOX_BYTES = 65 << 10, OUTBOX_FIRST_LINE = 56 };

/* A zeroed one is empty. */
typedef struct outbox {
    _Alignas(128) _Atomic uint32_t number; /* of the message that it holds */
    uint32_t bytes;
    unsigned char data[OUTBOX_BYTES];
} outbox;

/* `data` must have OUTBOX_FIRST_LINE readable bytes at least. The first line is written last and at
 * once, since the reader keeps pulling it away. */
static inline void outbox_send(outbox *box, uint32_t number, const void *data, size_t bytes)
{
    assert(bytes <= OUTBOX_BYTES);
    if (bytes > OUTBOX_FIRST_LINE)
        memcpy(box->data + OUTBOX_FIRST_LINE, (const char *)data + OUTBOX_FIRST_LINE,
               bytes - OUTBOX_FIRST_LINE);
    memcpy(box->data, data, OUTBOX_FIRST_LINE);
    box->bytes = (uint32_t)bytes;
    atomic_store_explicit(&box->number, number, memory_order_release);
}

static inline bool outbox_holds(const outbox *box, uint32_t number)
{
    return atomic_load_explicit(&box->number, memory_order_acquire) == number;
}

#endif
