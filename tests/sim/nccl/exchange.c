/* Collectives as they run on a stream: chunk by chunk, every rank posts its input and what it
 * thinks the call is, then reads the others'. */
#include "tests/sim/nccl/comm.h"

#include <string.h>

size_t nccl_type_size(ncclDataType_t type)
{
    static const size_t sizes[ncclNumTypes] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2};
    return type < ncclNumTypes ? sizes[type] : 0;
}

/* Sums and products are taken in `wrapping`. As in NCCL, min and max pass over a NaN. */
#define FOLD(type, wrapping)                                                     \
    for (size_t i = 0; i < count; i++) {                                         \
        type a = ((type *)into)[i], b = ((const type *)from)[i];                 \
        bool takes_b = a != a || (op == ncclMin ? b < a : b > a);                \
        ((type *)into)[i] = op == ncclSum    ? (type)((wrapping)a + (wrapping)b) \
                            : op == ncclProd ? (type)((wrapping)a * (wrapping)b) \
                            : takes_b        ? b                                 \
                                             : a;                                       \
    }

static void fold(void *into, const void *from, size_t count, ncclDataType_t kind, ncclRedOp_t op)
{
    if (op == ncclAvg)
        sim_die("ncclAvg is not simulated: it scales before it adds, and so flushes small values");
    /* NOLINTBEGIN(misc-redundant-expression): a != a finds a NaN */
    switch (kind) {
    case ncclInt8: FOLD(int8_t, uint8_t) break;
    case ncclUint8: FOLD(uint8_t, uint8_t) break;
    case ncclInt32: FOLD(int32_t, uint32_t) break;
    case ncclUint32: FOLD(uint32_t, uint32_t) break;
    case ncclInt64: FOLD(int64_t, uint64_t) break;
    case ncclUint64: FOLD(uint64_t, uint64_t) break;
    case ncclFloat32: FOLD(float, float) break;
    case ncclFloat64: FOLD(double, double) break;
    default: sim_die("NCCL would round a 16-bit float's partial results to 16 bits");
    }
    /* NOLINTEND(misc-redundant-expression) */
}

static void consume(const collective *c, size_t count)
{
    const struct ncclComm *comm = c->comm;
    for (int rank = 0; rank < comm->size; rank++)
        if (strcmp(comm->table[rank].call, c->call) != 0)
            sim_die("NCCL calls differ: rank %d made %s, but rank %d %s", comm->rank, c->call, rank,
                    comm->table[rank].call);
    if (c->kind == REDUCE && comm->rank != c->root)
        return;
    /* Round a ring that ends at the root: like NCCL's, not the order of the ranks. */
    size_t size = nccl_type_size(c->type);
    char *output = c->output + c->done * size;
    int first = c->kind == BROADCAST ? c->root : (c->root + 1) % comm->size;
    memcpy(output, comm->table[first].chunk, count * size);
    for (int i = 1; i < comm->size && c->kind != BROADCAST; i++)
        fold(output, comm->table[(first + i) % comm->size].chunk, count, c->type, c->op);
}

static bool all_at(const struct ncclComm *comm, bool consumed, uint64_t chunks)
{
    for (int rank = 0; rank < comm->size; rank++)
        if ((consumed ? comm->table[rank].consumed : comm->table[rank].posted) < chunks)
            return false;
    return true;
}

static bool exchange_chunk(collective *c)
{
    seat *mine = &c->comm->table[c->comm->rank];
    size_t size = nccl_type_size(c->type), count = c->count - c->done;
    if (count * size > CHUNK)
        count = CHUNK / size;
    if (mine->posted == mine->consumed) {
        if (!all_at(c->comm, true, mine->posted))
            return false;
        memcpy(mine->call, c->call, CALL_TEXT);
        if (c->kind != BROADCAST || c->comm->rank == c->root)
            memcpy(mine->chunk, c->input + c->done * size, count * size);
        mine->posted++;
    }
    if (!all_at(c->comm, false, mine->posted))
        return false;
    consume(c, count);
    mine->consumed++;
    c->done += count;
    return true;
}

bool nccl_run(work *queued)
{
    collective *c = (collective *)queued;
    ncclComm_t comm = c->comm;
    if (!comm->table)
        return true;
    /* After an error the stream is stuck until the communicator is aborted. */
    if (comm->error || comm->finished != c->number)
        return false;
    if (!c->started && sim_fails("running collective")) {
        comm->error = nccl_fail(ncclRemoteError, "a peer is gone");
        return false;
    }
    c->started = true;
    while (c->done < c->count)
        if (!exchange_chunk(c))
            return false;
    comm->finished++;
    sim_traffic(comm->device, comm, -1);
    return true;
}
