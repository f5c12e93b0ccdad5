#include "src/net/exchange.h"

#include "src/net/tags.h"

/* A partner that is running answers within so many looks, and far sooner than the next turn. */
enum { LOOKS = 8000 };

/* What this rank does in one round. */
typedef struct turn {
    int round, partner;
    bool sends, receives;
} turn;

static int rounds_for(int ranks)
{
    return 2 + (31 - __builtin_clz((unsigned)ranks));
}

/* Round 0 folds the extra ranks in, the last hands them the result, and those between double. */
static turn turn_in(const exchange *e, int round)
{
    int core = 1 << (e->rounds - 2);
    bool extra = e->comm.rank >= core;
    if (round > 0 && round < e->rounds - 1)
        return (turn){round, e->comm.rank ^ 1 << (round - 1), !extra, !extra};
    int partner = e->comm.rank ^ core;
    bool gives = extra == (round == 0), exists = partner < e->comm.size;
    return (turn){round, partner, exists && gives, exists && !gives};
}

/* In round 0 an empty message goes the other way, so that an extra rank learns of the exchange. */
static bool has_outgoing(turn t)
{
    return t.sends || (t.receives && t.round == 0);
}

static bool has_incoming(turn t)
{
    return t.receives || (t.sends && t.round == 0);
}

/* ---- By MPI -------------------------------------------------------------------------------- */

static hvd_status receive_more(exchange *e, int from)
{
    size_t room = EXCHANGE_BYTES - e->received_bytes;
    return net_irecv(e->comm, e->received + e->received_bytes,
                     room < EXCHANGE_MESSAGE ? room : EXCHANGE_MESSAGE, from, TAG_EXCHANGE,
                     &e->receive);
}

static hvd_status post_messages(exchange *e, turn now, size_t bytes)
{
    for (size_t i = 0; has_outgoing(now) && i <= bytes / EXCHANGE_MESSAGE; i++) {
        size_t left = bytes - i * EXCHANGE_MESSAGE;
        TRY(net_isend(e->comm, e->record + i * EXCHANGE_MESSAGE,
                      left < EXCHANGE_MESSAGE ? left : EXCHANGE_MESSAGE, now.partner, TAG_EXCHANGE,
                      &e->sends[i]));
    }
    e->received_bytes = 0;
    return has_incoming(now) ? receive_more(e, now.partner) : HVD_OK;
}

static const void *arrival_by_mpi(exchange *e, turn now)
{
    while (e->receive.active) {
        if (!net_has_completed(&e->receive, e->failure))
            return NULL;
        e->received_bytes += e->receive.received_bytes;
        if (e->receive.received_bytes == EXCHANGE_MESSAGE &&
            latch_error(e->failure, receive_more(e, now.partner)))
            return NULL;
    }
    for (size_t i = 0; i <= e->bytes / EXCHANGE_MESSAGE; i++)
        if (!net_has_completed(&e->sends[i], e->failure))
            return NULL;
    return e->received;
}

/* ---- Through shared memory ----------------------------------------------------------------- */

/* Two for each round, which exchanges use in turn. No rank completes an exchange before all have
 * begun it, and so have read what the one before sent them. */
int exchange_outboxes(int ranks)
{
    return 2 * rounds_for(ranks);
}

static outbox *outbox_of(const exchange *e, int rank, int round, uint32_t number)
{
    return &e->outboxes[2 * (rank * e->rounds + round) + (int)(number % 2)];
}

/* The partner may be waiting for a message of the program's own, which moves only inside MPI. */
static void let_mpi_progress(exchange *e)
{
    int from = -1;
    latch_error(e->failure, net_iprobe(e->comm, TAG_EXCHANGE, &from));
}

static const void *arrival_in_outbox(exchange *e, turn now)
{
    const outbox *theirs = outbox_of(e, now.partner, now.round, e->number);
    for (int looks = 0; has_incoming(now) && !outbox_holds(theirs, e->number); looks++) {
        if (looks == LOOKS) {
            let_mpi_progress(e);
            return NULL;
        }
    }
    e->received_bytes = now.receives ? theirs->bytes : 0;
    return theirs->data;
}

/* ---- Rounds -------------------------------------------------------------------------------- */

static hvd_status post(exchange *e, turn now)
{
    size_t bytes = now.sends ? e->bytes : 0;
    e->posted = true;
    e->sent_bytes += bytes;
    if (!e->outboxes)
        return post_messages(e, now, bytes);
    if (has_outgoing(now))
        outbox_send(outbox_of(e, e->comm.rank, now.round, e->number), e->number, e->record, bytes);
    return HVD_OK;
}

static void take_in(exchange *e, int partner, const void *theirs)
{
    if (e->round == e->rounds - 1) {
        e->bytes = e->received_bytes;
        memcpy(e->record, theirs, e->bytes);
    } else if (e->comm.rank < partner) {
        e->bytes = e->merge(e->argument, e->record, theirs, e->record);
    } else {
        e->bytes = e->merge(e->argument, theirs, e->record, e->record);
    }
}

void exchange_open(exchange *e, net_comm comm, outbox *outboxes, hvd_status *failure)
{
    e->comm = comm;
    e->outboxes = outboxes;
    e->failure = failure;
    e->round = e->rounds = rounds_for(comm.size);
}

void exchange_start(exchange *e, size_t bytes, exchange_merge *merge, void *argument)
{
    assert(e->round == e->rounds && bytes <= EXCHANGE_BYTES);
    e->bytes = bytes;
    e->merge = merge;
    e->argument = argument;
    e->round = 0;
    e->number++;
}

progress exchange_progress(exchange *e)
{
    progress made = BLOCKED;
    for (; e->round < e->rounds; e->round++) {
        turn now = turn_in(e, e->round);
        if (!now.sends && !now.receives)
            continue;
        if (!e->posted && latch_error(e->failure, post(e, now)))
            return BLOCKED;
        const void *theirs = e->outboxes ? arrival_in_outbox(e, now) : arrival_by_mpi(e, now);
        if (!theirs)
            return made;
        e->posted = false;
        made = MOVED;
        if (now.receives)
            take_in(e, now.partner, theirs);
    }
    return DONE;
}

bool exchange_is_wanted(exchange *e)
{
    for (int round = 0; e->outboxes && round < e->rounds; round++) {
        turn t = turn_in(e, round);
        uint32_t next = e->number + 1;
        if (has_incoming(t) && outbox_holds(outbox_of(e, t.partner, round, next), next))
            return true;
    }
    /* With outboxes this finds nothing, but lets MPI progress. */
    int from = -1;
    return !latch_error(e->failure, net_iprobe(e->comm, TAG_EXCHANGE, &from)) && from >= 0;
}
