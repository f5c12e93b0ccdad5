/* One channel's messages in flight: a window of receives, a window of sends, and buffers for them.
 *
 * The requests of all channels are in one set, which the engine tests. */
#ifndef NET_MAILBOX_H
#define NET_MAILBOX_H

#include "collectives/schedule.h"
#include "src/net/request_set.h"

enum { MAILBOX_BUFFERS = 2 * SCHEDULE_WINDOW, MAILBOX_REQUESTS = 2 * SCHEDULE_WINDOW };

typedef struct message {
    void *data; /* where kernels find it */
    void *wire; /* where MPI finds it, which differs only if it is staged through the host */
    size_t bytes;
    unsigned buffer; /* a bit for the buffer that it takes up, or 0 */
} message;

typedef struct mailbox {
    net_comm comm;
    int tag;
    request_set *requests;
    int first_request; /* of this mailbox: those of its receives, and then of its sends */

    char *buffers;
    /* NULL for host memory. For a GPU, MPI gets only these buffers: pinned host memory if messages
     * are staged, and `buffers` itself under CUDA-aware MPI. */
    char *staging;
    size_t stride;
    message receives[SCHEDULE_WINDOW], sends[SCHEDULE_WINDOW];
    unsigned posted, consumed, sent; /* counts of messages */
} mailbox;

/* Gives it new buffers. Nothing may be in flight. */
void mailbox_reset(mailbox *m, char *buffers, char *staging, size_t stride);

/* A message to receive or to fill: in `place` if that is not NULL, else in a free buffer. */
message mailbox_message(const mailbox *m, const void *place, size_t bytes);

bool mailbox_can_receive(const mailbox *m);
hvd_status mailbox_post_receive(mailbox *m, message incoming, int from);
/* The message of the oldest receive, or NULL if it has not arrived. Consuming it frees its place.
 */
const message *mailbox_arrived(const mailbox *m);
void mailbox_consume(mailbox *m);

bool mailbox_can_send(const mailbox *m);
hvd_status mailbox_send(mailbox *m, message outgoing, int to);
message mailbox_latest_sent(const mailbox *m);
bool mailbox_all_sent(const mailbox *m);

#endif
