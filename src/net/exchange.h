/* A log-depth exchange of one small record, after which every rank holds the merge of all ranks'.
 *
 * It is recursive doubling, with the ranks beyond the largest power of two folded in first. Who
 * talks to whom and how much is received depend on the communicator alone, so it completes
 * whatever the ranks disagree on. */
#ifndef NET_EXCHANGE_H
#define NET_EXCHANGE_H

#include "src/base/progress.h"

#include <mpi.h>

enum { EXCHANGE_BYTES = 49 << 10 };

/* Merges into `out`, which is one of the two. Both partners must get the same bytes. Returns their
 * number. */
typedef size_t exchange_merge(void *argument, const void *lower, const void *higher, void *out);

typedef struct exchange {
    MPI_Comm comm;
    int rank, size;
    hvd_status *failure;
    uint64_t sent_bytes;

    exchange_merge *merge;
    void *argument;
    int bytes;
    int round, rounds;
    bool posted;
    MPI_Request requests[2];
    _Alignas(16) unsigned char record[EXCHANGE_BYTES]; /* this rank's before, the merge after */
    _Alignas(16) unsigned char received[EXCHANGE_BYTES];
} exchange;

void exchange_start(exchange *e, size_t bytes, exchange_merge *merge, void *argument);
progress exchange_progress(exchange *e);

/* Between exchanges: whether another rank has begun the next. If every rank that is knocked starts
 * too, all are reached. */
bool exchange_knocked(exchange *e);

#endif
