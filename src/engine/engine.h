/* The engine deals calls' fragments to rows of tracks, and advances them without ever blocking.
 *
 * Fragments are dealt in order, to the rows in turn. So all ranks give a fragment the same row
 * provided that they submit calls in the same order, and any number of calls can be live in the
 * same scratch. */
#ifndef ENGINE_ENGINE_H
#define ENGINE_ENGINE_H

#include "src/engine/call.h"

typedef struct row {
    call *call; /* NULL while the row is free */
    pass pass;
    uint32_t running; /* a bit for each slice */
} row;

typedef struct engine {
    crew crew;
    hvd_status *failure;

    call *first, *last; /* those not yet fully dealt */
    int next_row, rows_live;
    struct {
        uint64_t ticket, width, left, end_ticket;
    } wave; /* rows dealt together take turns at an ordered node link */

    row rows[MOST_TRACKS];
    track tracks[MOST_TRACKS];
    MPI_Request requests[MOST_TRACKS * MAILBOX_REQUESTS];
} engine;

void engine_open(engine *e, MPI_Comm comm, crew c, hvd_status *failure);

/* The call must stay where it is until call_done. */
void engine_submit(engine *e, call *c);

/* DONE once no call is live. */
progress engine_progress(engine *e);

#endif
