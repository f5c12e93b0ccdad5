/* The engine deals calls' fragments to rows of channels, and advances them without ever blocking.
 *
 * Fragments are dealt in the queue's order, to the rows in turn. So all ranks give a fragment the
 * same row, and any number of calls can be live in the same scratch. Small calls that stand
 * together in the queue share a row. */
#ifndef ENGINE_ENGINE_H
#define ENGINE_ENGINE_H

#include "src/engine/channel.h"
#include "src/engine/queue.h"

typedef struct row {
    int members; /* 0 while the row is free */
    call *calls[MAX_FUSED];
    const pass *passes[MAX_FUSED];
    pass fragment;    /* of a large call */
    uint32_t running; /* a bit for each slice */
    bool flat;
} row;

typedef struct engine {
    pipeline pipeline;
    hvd_status *failure;
    queue queue;
    call_list finished; /* for the engine's user to take */

    int rows_live, rows_flat;
    struct {
        uint64_t ticket, width, left, end_ticket;
    } wave; /* rows dealt together take turns at an ordered node link */

    row rows[MAX_CHANNELS];
    channel channels[MAX_CHANNELS];
    MPI_Request requests[MAX_CHANNELS * MAILBOX_REQUESTS];
} engine;

/* `e` must be zeroed. Calls come in through its queue, zeroed but for what describes them, and stay
 * where they are until they are finished. */
void engine_open(engine *e, MPI_Comm comm, pipeline c, hvd_status *failure, timeline *const *kept);

static inline bool engine_is_idle(const engine *e)
{
    return !e->queue.ready.first && !e->queue.pending.first && e->rows_live == 0;
}

/* Both return whether anything moved. The second only tests the channels' requests, as the first
 * does often: MPI moves data only while it is being called. */
bool engine_progress(engine *e);
bool engine_poll(engine *e);

#endif
