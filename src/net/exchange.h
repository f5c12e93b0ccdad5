/* An allreduce of one small record with any merge function, in a logarithmic number of rounds.
 *
 * It is recursive doubling, with the ranks beyond the largest power of two folded in first. Who
 * talks to whom depends on the communicator alone, and a receiver has room for any record, so it
 * completes whatever the ranks disagree on. Records travel by MPI, or through outboxes if all ranks
 * share memory. */
#ifndef NET_EXCHANGE_H
#define NET_EXCHANGE_H

#include "src/base/progress.h"
#include "src/net/net.h"
#include "src/net/outbox.h"

enum {
    /* The most of a blocking call's own data that a record may carry, by MPI and in an outbox, and
       of any other call's. */
    EAGER_BYTES = 128 << 10,
    SHARED_EAGER_BYTES = 32 << 10,
    SCALAR_BYTES = 8,
    EXCHANGE_BYTES = EAGER_BYTES + (OUTBOX_BYTES - SHARED_EAGER_BYTES),
    /* A record goes as messages of this size, which need no handshake, and one shorter one. */
    EXCHANGE_MESSAGE = LARGEST_EAGER,
    EXCHANGE_MESSAGES = EXCHANGE_BYTES / EXCHANGE_MESSAGE + 1
};

/* Merges two records into `out`, which is one of them, and returns the size of the result. Both
 * partners must get the same bytes. */
typedef size_t exchange_merge(void *argument, const void *lower, const void *higher, void *out);

typedef struct exchange {
    net_comm comm;
    hvd_status *failure;
    outbox *outboxes;    /* those of all ranks, or NULL */
    uint32_t number;     /* of the latest exchange */
    uint64_t sent_bytes; /* in all exchanges so far */

    exchange_merge *merge;
    void *argument;
    size_t bytes;
    int round, rounds;
    bool posted;
    size_t received_bytes;
    net_request sends[EXCHANGE_MESSAGES], receive;
    _Alignas(16) unsigned char record[EXCHANGE_BYTES]; /* this rank's before, the merge after */
    _Alignas(16) unsigned char received[EXCHANGE_BYTES];
} exchange;

/* How many outboxes each of so many ranks needs. */
int exchange_outboxes(int ranks);

/* `e` must be zeroed, and so must the outboxes if there are any. They lie in rank order. */
void exchange_open(exchange *e, net_comm comm, outbox *outboxes, hvd_status *failure);

/* Starts with the first `bytes` of `record`. */
void exchange_start(exchange *e, size_t bytes, exchange_merge *merge, void *argument);
progress exchange_progress(exchange *e);

/* Between exchanges, says whether another rank has begun the next one. If every rank that sees
 * this begins too, then all ranks do. */
bool exchange_is_wanted(exchange *e);

#endif
