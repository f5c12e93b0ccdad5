/* Broadcast, allgather, reduce-scatter and alltoall, as transfers. */
#ifndef OPS_SHARES_H
#define OPS_SHARES_H

#include "src/ops/transfer.h"

enum { LONGEST, COMPLAINT, VERDICT_WORDS };

typedef struct shares {
    transfer transfer;
    size_t rows, row_count; /* of the input, and the elements in each */

    /* The rest is for the calls whose sizes are uneven. */
    hvd_room room;
    uint64_t verdict[VERDICT_WORDS]; /* the largest on any rank */
    uint64_t *arriving;              /* rows from each rank */
    uint64_t leaving[];              /* and for each */
} shares;

/* Its operations have a `shares` as their `more`. */
extern const collective collective_shares;

static inline bool runs_overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes)
{
    uintptr_t x = (uintptr_t)a, y = (uintptr_t)b;
    return a_bytes > 0 && b_bytes > 0 && (x < y ? y - x < a_bytes : x - y < b_bytes);
}

#endif
