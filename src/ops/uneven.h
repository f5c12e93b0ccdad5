/* The allgather and the alltoall, in which ranks may send different numbers of rows. */
#ifndef OPS_UNEVEN_H
#define OPS_UNEVEN_H

#include "src/ops/transfer.h"

enum { LONGEST, PROBLEM, OUTCOME_WORDS };

/* The `extra` of their requests. */
typedef struct uneven {
    transfer transfer;
    hvd_room room;
    uint64_t outcome[OUTCOME_WORDS]; /* of finding room: the largest on any rank */
    uint64_t *arriving;              /* rows from each rank */
    uint64_t leaving[];              /* and for each, with room after them for `arriving` */
} uneven;

static inline bool runs_overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes)
{
    uintptr_t x = (uintptr_t)a, y = (uintptr_t)b;
    return a_bytes > 0 && b_bytes > 0 && (x < y ? y - x < a_bytes : x - y < b_bytes);
}

#endif
