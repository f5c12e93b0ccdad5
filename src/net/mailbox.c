#include "src/net/mailbox.h"

#include "src/net/checked.h"

static MPI_Request *receive_request(const mailbox *m, unsigned number)
{
    return &m->requests[number % SCHEDULE_WINDOW];
}

static MPI_Request *send_request(const mailbox *m, unsigned number)
{
    return &m->requests[SCHEDULE_WINDOW + number % SCHEDULE_WINDOW];
}

void mailbox_reset(mailbox *m, char *buffers, char *staging, size_t stride)
{
    m->buffers = buffers;
    m->staging = staging;
    m->stride = stride;
    m->posted = m->taken = m->sent = 0;
}

/* The latest message sent stays in use, as a schedule may repeat it. */
static unsigned buffers_in_use(const mailbox *m)
{
    unsigned used = m->sent > 0 ? mailbox_latest_sent(m).buffer : 0;
    for (unsigned number = m->taken; number < m->posted; number++)
        used |= m->receives[number % SCHEDULE_WINDOW].buffer;
    for (unsigned slot = 0; slot < SCHEDULE_WINDOW; slot++)
        if (*send_request(m, slot) != MPI_REQUEST_NULL)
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
    made.buffer = 1U << index;
    if (!place)
        made.data = m->buffers + index * m->stride;
    made.wire = m->staging ? m->staging + index * m->stride : made.data;
    return made;
}

bool mailbox_can_expect(const mailbox *m)
{
    return m->posted - m->taken < SCHEDULE_WINDOW;
}

hvd_status mailbox_expect(mailbox *m, message incoming, int from)
{
    m->receives[m->posted % SCHEDULE_WINDOW] = incoming;
    return mpi_checked(PMPI_Irecv(incoming.wire, (int)incoming.bytes, MPI_BYTE, from, m->tag,
                                  m->comm, receive_request(m, m->posted++)));
}

const message *mailbox_arrived(const mailbox *m)
{
    bool arrived = *receive_request(m, m->taken) == MPI_REQUEST_NULL;
    return arrived ? &m->receives[m->taken % SCHEDULE_WINDOW] : NULL;
}

void mailbox_take(mailbox *m)
{
    m->taken++;
}

bool mailbox_can_send(const mailbox *m)
{
    return *send_request(m, m->sent) == MPI_REQUEST_NULL;
}

hvd_status mailbox_send(mailbox *m, message outgoing, int to)
{
    m->sends[m->sent % SCHEDULE_WINDOW] = outgoing;
    return mpi_checked(PMPI_Isend(outgoing.wire, (int)outgoing.bytes, MPI_BYTE, to, m->tag, m->comm,
                                  send_request(m, m->sent++)));
}

message mailbox_latest_sent(const mailbox *m)
{
    return m->sends[(m->sent - 1) % SCHEDULE_WINDOW];
}

bool mailbox_all_sent(const mailbox *m)
{
    for (unsigned slot = 0; slot < SCHEDULE_WINDOW; slot++)
        if (*send_request(m, slot) != MPI_REQUEST_NULL)
            return false;
    return true;
}
