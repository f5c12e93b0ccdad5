/* A channel takes one fragment of one slice through the steps of a schedule, in order.
 *
 * Channels have their own tags, buffers and queues, and so never wait for one another: if a
 * schedule cannot deadlock, nor can any number of channels running it. While one waits, the others
 * work. */
#ifndef ENGINE_CHANNEL_H
#define ENGINE_CHANNEL_H

#include "src/engine/link.h"
#include "src/engine/order.h"
#include "src/engine/timeline.h"
#include "src/net/mailbox.h"

typedef struct channel {
    const pipeline *pipeline;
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
    piece pieces[MAX_FUSED];
} channel;

/* Starts the first fragment of each pass. Several share a schedule and a route. For an ordered node
 * link, the channel's first piece has `ticket` and each next one `stride` more. */
void channel_start(channel *t, const pass *const *passes, int members, uint64_t ticket,
                   uint64_t stride);

/* Goes as far as it can, but no further than the end of a step, so that MPI is polled often. */
progress channel_progress(channel *t);

#endif
