/* The engine starts the calls' fragments on rows of channels, and advances them without blocking.
 *
 * Fragments start in the queue's order, on the rows in turn. So all ranks give a fragment the same
 * row, and any number of calls can be live in the same scratch memory. Small calls that stand
 * together in the queue are fused into one row. */
#ifndef ENGINE_ENGINE_H
#define ENGINE_ENGINE_H

#include "src/engine/channel.h"
#include "src/engine/pace.h"
#include "src/engine/queue.h"

/* One fragment of a large call, or the whole of several small ones. */
typedef struct row {
    int count; /* of passes; 0 while the row is free */
    call *calls[MAX_FUSED];
    const pass *passes[MAX_FUSED];
    pass fragment;    /* of a large call */
    uint32_t running; /* a bit for each slice */
    bool is_flat;     /* it goes from rank to rank, which no allreduce does */
} row;

typedef struct engine {
    pipeline pipeline;
    hvd_status *failure;
    queue queue;
    call_list finished;
    int rows_live, rows_flat;
    pace pace;
    /* Only NCCL uses this. A wave is the rows that start together, and take turns at it. */
    struct {
        uint64_t width, left;            /* its rows, and how many of them are yet to start */
        uint64_t sequence, end_sequence; /* the next row's first turn, and the next wave's */
    } nccl_wave;
    row rows[MAX_CHANNELS];
    channel channels[MAX_CHANNELS];
    request_set requests;
} engine;

/* `e` must be zeroed. *trace is NULL while no timeline is being written. */
void engine_open(engine *e, net_comm comm, pipeline p, hvd_status *failure, timeline *const *trace);

/* The two halves of adding calls, which queue.h explains. Before the ranks negotiate, each gets its
 * horizon. Afterwards each submits the calls that they have agreed, with the largest horizon. The
 * calls must stay where they are until they are finished. */
uint64_t engine_horizon(engine *e, int priority);
void engine_submit(engine *e, call_list batch, uint64_t horizon);

/* Both return whether anything moved. The second only tests the channels' requests, as the first
 * does often, because MPI moves data only while it is being called. */
bool engine_progress(engine *e);
bool engine_poll(engine *e);

/* How many seconds may pass before the next turn, if this one has moved nothing. */
double engine_slack(const engine *e);

/* NULL if there is none. */
call *engine_take_finished(engine *e);
bool engine_is_idle(const engine *e);

#endif
