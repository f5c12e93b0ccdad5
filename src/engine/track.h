/* A track takes one fragment of one slice through the steps of a schedule, in order.
 *
 * Tracks have their own tags, buffers and queues, and so never wait for one another: if a schedule
 * cannot deadlock, nor can any number of tracks running it. While one waits, the others work. */
#ifndef ENGINE_TRACK_H
#define ENGINE_TRACK_H

#include "src/engine/order.h"
#include "src/engine/timeline.h"
#include "src/node/link.h"
#include "src/transport/mailbox.h"

typedef struct track {
    const crew *crew;
    hvd_status *failure;
    timeline *const *timeline; /* which is NULL while none is kept */
    int number;
    mailbox mailbox;

    size_t fragment;
    uint64_t ticket_stride;
    int steps;
    int index;        /* of the current step */
    int looked_ahead; /* steps whose receives are posted */
    int phase;
    int held_terms; /* of the sum that it holds between steps */
    step step;
    double waiting_since; /* for the step's message; only for a timeline */
    message outgoing;
    server_order order;
    int unordered; /* servers that are yet to get it */
    piece pieces[MOST_MEMBERS];
} track;

/* Starts the first fragment of each pass. Several share a schedule and a route. For an ordered node
 * link, the track's first piece has `ticket` and each next one `stride` more. */
void track_start(track *t, const pass *const *passes, int members, uint64_t ticket,
                 uint64_t stride);

/* Goes as far as it can, but no further than the end of a step, so that MPI is polled often. */
progress track_progress(track *t);

#endif
