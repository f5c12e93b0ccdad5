#include "src/net/exchange.h"

#include "src/net/tags.h"

#include <assert.h>
#include <string.h>

/* What this rank does in one round. */
typedef struct turn {
    int partner;
    bool sends, receives;
} turn;

/* Round 0 folds the extra ranks in, the last hands them the result, and those between double. */
static turn turn_in(const exchange *e)
{
    int core = 1 << (e->rounds - 2);
    bool extra = e->comm.rank >= core;
    if (e->round > 0 && e->round < e->rounds - 1)
        return (turn){e->comm.rank ^ 1 << (e->round - 1), !extra, !extra};
    int partner = e->comm.rank ^ core;
    bool gives = extra == (e->round == 0);
    return (turn){partner, partner < e->comm.size && gives, partner < e->comm.size && !gives};
}

/* In round 0 an empty message goes the other way, so that an extra rank learns of the exchange. */
static hvd_status post(exchange *e, turn now)
{
    if (now.sends || e->round == 0) {
        size_t bytes = now.sends ? e->bytes : 0;
        TRY(net_isend(e->comm, e->record, bytes, now.partner, TAG_EXCHANGE, &e->send));
        e->sent_bytes += bytes;
    }
    if (now.receives || e->round == 0)
        TRY(net_irecv(e->comm, e->received, EXCHANGE_BYTES, now.partner, TAG_EXCHANGE,
                      &e->receive));
    return HVD_OK;
}

static void take_in(exchange *e, int partner)
{
    if (e->round == e->rounds - 1) {
        e->bytes = e->receive.received_bytes;
        memcpy(e->record, e->received, e->bytes);
    } else if (e->comm.rank < partner) {
        e->bytes = e->merge(e->argument, e->record, e->received, e->record);
    } else {
        e->bytes = e->merge(e->argument, e->received, e->record, e->record);
    }
}

void exchange_open(exchange *e, net_comm comm, hvd_status *failure)
{
    e->comm = comm;
    e->failure = failure;
    e->rounds = 2;
    for (int size = comm.size; size > 1; size /= 2)
        e->rounds++;
    e->round = e->rounds;
}

void exchange_start(exchange *e, size_t bytes, exchange_merge *merge, void *argument)
{
    assert(e->round == e->rounds && bytes <= EXCHANGE_BYTES);
    e->bytes = bytes;
    e->merge = merge;
    e->argument = argument;
    e->round = 0;
}

progress exchange_progress(exchange *e)
{
    progress made = BLOCKED;
    for (; e->round < e->rounds; e->round++) {
        turn now = turn_in(e);
        if (!now.sends && !now.receives)
            continue;
        if (!e->posted && latch_error(e->failure, post(e, now)))
            return BLOCKED;
        e->posted =
            !net_has_completed(&e->send, e->failure) || !net_has_completed(&e->receive, e->failure);
        if (e->posted)
            return made;
        made = MOVED;
        if (now.receives)
            take_in(e, now.partner);
    }
    return DONE;
}

bool exchange_is_wanted(exchange *e)
{
    int from = -1;
    return !latch_error(e->failure, net_iprobe(e->comm, TAG_EXCHANGE, &from)) && from >= 0;
}
