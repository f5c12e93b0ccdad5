/* A channel takes one fragment of one slice through the steps of a schedule, in order.
 *
 * Each channel has its own tag, buffers and queue of work, so channels wait for one another only
 * where they take turns at NCCL. If a schedule cannot deadlock, nor can any number of channels that
 * run it. While one waits for a message, the others encode. */
#ifndef ENGINE_CHANNEL_H
#define ENGINE_CHANNEL_H

#include "src/engine/link.h"
#include "src/engine/order.h"
#include "src/engine/timeline.h"
#include "src/net/mailbox.h"

typedef struct channel {
    const pipeline *pipeline;
    hvd_status *failure;
    timeline *const *timeline; /* which is NULL while none is being written */
    int number;
    mailbox mailbox;

    size_t fragment;
    piece pieces[MAX_FUSED];
    uint64_t sequence_stride;
    int steps;
    int next_receive; /* the next step whose receive is still to be posted */
    int held_terms;   /* of the sum that it holds between steps */

    /* The current step. */
    int index, phase;
    step step;
    message outgoing;
    double waiting_since; /* for the step's message; only for a timeline */

    server_order order;
    int orders_unsent;
} channel;

/* Starts the first fragment of each pass. Several must have the same route. At an ordered node
 * link, the channel's first piece has the number `sequence`, and each next one `stride` more. */
void channel_start(channel *ch, const pass *const *passes, int count, uint64_t sequence,
                   uint64_t stride);
/* Goes as far as it can, but no further than the end of a step, so that MPI is polled often. */
progress channel_progress(channel *ch);

#endif
