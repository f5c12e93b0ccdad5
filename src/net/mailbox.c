/* Receives and sends each use a ring of SCHEDULE_WINDOW requests, in the order of their numbers. */
#include "src/net/mailbox.h"

#include <assert.h>

static int receive_request(const mailbox *m, unsigned number)
{
    return m->first_request + (int)(number % SCHEDULE_WINDOW);
}

static int send_request(const mailbox *m, unsigned number)
{
    return m->first_request + (int)(SCHEDULE_WINDOW + number % SCHEDULE_WINDOW);
}

void mailbox_reset(mailbox *m, char *buffers, char *staging, size_t stride)
{
    m->buffers = buffers;
    m->staging = staging;
    m->stride = stride;
    m->posted = m->consumed = m->sent = 0;
}

/* The latest message sent stays in use, as a schedule may repeat it. */
static unsigned buffers_in_use(const mailbox *m)
{
    unsigned used = m->sent > 0 ? mailbox_latest_sent(m).buffer : 0;
    for (unsigned number = m->consumed; number < m->posted; number++)
        used |= m->receives[number % SCHEDULE_WINDOW].buffer;
    for (unsigned slot = 0; slot < SCHEDULE_WINDOW; slot++)
        if (m->requests->active[send_request(m, slot)])
            used |= m->sends[slot].buffer;
    return used;
}

message mailbox_message(const mailbox *m, const void *place, size_t bytes)
{
    message made = {(void *)place, (void *)place, bytes, 0};
    if (place && !m->staging)
        return made;
    /* The lowest free buffer is the likeliest to be in cache. */
    int index = __builtin_ctz(~buffers_in_use(m));
    assert(index < MAILBOX_BUFFERS);
    made.buffer = 1U << index;
    if (!place)
        made.data = m->buffers + index * m->stride;
    made.wire = m->staging ? m->staging + index * m->stride : made.data;
    return made;
}

bool mailbox_can_receive(const mailbox *m)
{
    return m->posted - m->consumed < SCHEDULE_WINDOW;
}

hvd_status mailbox_post_receive(mailbox *m, message incoming, int from)
{
    m->receives[m->posted % SCHEDULE_WINDOW] = incoming;
    return request_set_receive(m->requests, receive_request(m, m->posted++), m->comm, incoming.wire,
                               incoming.bytes, from, m->tag);
}

const message *mailbox_arrived(const mailbox *m)
{
    bool arrived = !m->requests->active[receive_request(m, m->consumed)];
    return arrived ? &m->receives[m->consumed % SCHEDULE_WINDOW] : NULL;
}

void mailbox_consume(mailbox *m)
{
    m->consumed++;
}

bool mailbox_can_send(const mailbox *m)
{
    return !m->requests->active[send_request(m, m->sent)];
}

hvd_status mailbox_send(mailbox *m, message outgoing, int to)
{
    m->sends[m->sent % SCHEDULE_WINDOW] = outgoing;
    return request_set_send(m->requests, send_request(m, m->sent++), m->comm, outgoing.wire,
                            outgoing.bytes, to, m->tag);
}

message mailbox_latest_sent(const mailbox *m)
{
    return m->sends[(m->sent - 1) % SCHEDULE_WINDOW];
}

bool mailbox_all_sent(const mailbox *m)
{
    for (unsigned slot = 0; slot < SCHEDULE_WINDOW; slot++)
        if (m->requests->active[send_request(m, slot)])
            return false;
    return true;
}
