/* A stand-in for NCCL among the processes of one machine. They meet at a table in shared memory,
 * where each has a seat. */
#ifndef SIM_NCCL_COMM_H
#define SIM_NCCL_COMM_H

#include "tests/sim/cuda/gpu.h"

#include <nccl.h>
#include <stdatomic.h>

enum { SEATS = 8, CHUNK = 256 << 10, CALL_TEXT = 112 };

typedef struct seat {
    atomic_bool taken;
    char gpu[64];
    atomic_ullong posted, consumed; /* chunks, over all collectives */
    char call[CALL_TEXT];           /* what the rank thinks that the chunk belongs to */
    _Alignas(16) char chunk[CHUNK];
} seat;

typedef enum collective_kind { REDUCE, BROADCAST, ALLREDUCE } collective_kind;

typedef struct collective {
    work work;
    collective_kind kind;
    const char *input;
    char *output;
    size_t count;
    ncclDataType_t type;
    ncclRedOp_t op;
    int root;
    ncclComm_t comm;
    cudaStream_t stream;

    char call[CALL_TEXT];
    uint64_t number; /* on its communicator */
    size_t done;     /* elements */
    bool started;
    struct collective *later;
} collective;

/* Never freed, so that work on a stream can outlive an abort. */
struct ncclComm {
    seat *table; /* NULL once destroyed or aborted */
    int file;    /* the table's, in the process that made it; else -1 */
    int rank, size, device;
    bool blocking, joined, finalizing;
    bool connected[ALLREDUCE + 1]; /* for each kind of collective */
    ncclResult_t error;
    unsigned busy;    /* polls until the latest call is no longer in progress */
    collective *held; /* issued, but not on a stream until then */
    uint64_t issued, finished;
};

/* Notes `text` for ncclGetLastError, and returns `result`. */
ncclResult_t nccl_fail(ncclResult_t result, const char *text);
/* Dies unless `comm` may be used now; else counts a pass through `call`. */
ncclResult_t nccl_enter(const char *call, ncclComm_t comm);
/* Leaves a call in progress for some polls, or finishes it, as the communicator allows. */
ncclResult_t nccl_leave(ncclComm_t comm, unsigned polls);

size_t nccl_type_size(ncclDataType_t type);
bool nccl_run(work *queued);

#define NCCL_TRY(call)               \
    do {                             \
        ncclResult_t tried = (call); \
        if (tried != ncclSuccess)    \
            return tried;            \
    } while (0)

#endif
