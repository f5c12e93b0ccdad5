/* An allreduce of one small record with any merge function, in a logarithmic number of rounds.
 *
 * It is recursive doubling, with the ranks beyond the largest power of two folded in first. Who
 * talks to whom and how much is received depend on the communicator alone, so it completes
 * whatever the ranks disagree on. */
#ifndef NET_EXCHANGE_H
#define NET_EXCHANGE_H

#include "src/base/progress.h"
#include "src/net/net.h"

enum {
    EAGER_BYTES = 32 << 10, /* the most of a call's own data that a record may carry */
    EXCHANGE_BYTES = 49 << 10
};

/* Merges two records into `out`, which is one of them, and returns the size of the result. Both
 * partners must get the same bytes. */
typedef size_t exchange_merge(void *argument, const void *lower, const void *higher, void *out);

typedef struct exchange {
    net_comm comm;
    hvd_status *failure;
    uint64_t sent_bytes; /* in all exchanges so far */

    exchange_merge *merge;
    void *argument;
    size_t bytes;
    int round, rounds;
    bool posted;
    net_request send, receive;
    _Alignas(16) unsigned char record[EXCHANGE_BYTES]; /* this rank's before, the merge after */
    _Alignas(16) unsigned char received[EXCHANGE_BYTES];
} exchange;

/* `e` must be zeroed. */
void exchange_open(exchange *e, net_comm comm, hvd_status *failure);

/* Starts with the first `bytes` of `record`. */
void exchange_start(exchange *e, size_t bytes, exchange_merge *merge, void *argument);
progress exchange_progress(exchange *e);

/* Between exchanges, says whether another rank has begun the next one. If every rank that sees
 * this begins too, then all ranks do. */
bool exchange_is_wanted(exchange *e);

#endif
