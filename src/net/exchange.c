#include "src/net/exchange.h"

#include "src/net/checked.h"
#include "src/net/tags.h"

#include <string.h>

typedef struct turn {
    int partner;
    bool sends, receives;
    bool knocks, is_knocked; /* an empty message in the other direction */
} turn;

/* Round 0 folds the extra ranks in, the last hands them the result, and those between double. */
static turn turn_in(const exchange *e)
{
    int core = 1 << (e->rounds - 2);
    bool extra = e->rank >= core;
    if (e->round > 0 && e->round < e->rounds - 1)
        return (turn){e->rank ^ 1 << (e->round - 1), !extra, !extra, false, false};
    int partner = e->rank ^ core;
    bool gives = extra == (e->round == 0);
    turn made = {partner, partner < e->size && gives, partner < e->size && !gives, false, false};
    made.knocks = e->round == 0 && made.receives;
    made.is_knocked = e->round == 0 && made.sends;
    return made;
}

static hvd_status post(exchange *e, turn now)
{
    e->requests[0] = e->requests[1] = MPI_REQUEST_NULL;
    if (now.sends || now.knocks) {
        int bytes = now.sends ? e->bytes : 0;
        TRY_MPI(PMPI_Isend(e->record, bytes, MPI_BYTE, now.partner, TAG_EXCHANGE, e->comm,
                           &e->requests[0]));
        e->sent_bytes += (uint64_t)bytes;
    }
    if (now.receives || now.is_knocked)
        TRY_MPI(PMPI_Irecv(e->received, EXCHANGE_BYTES, MPI_BYTE, now.partner, TAG_EXCHANGE,
                           e->comm, &e->requests[1]));
    return HVD_OK;
}

static bool completed(exchange *e, MPI_Status *receive)
{
    int done = 1;
    for (int i = 0; i < 2 && done; i++)
        if (latch_error(e->failure, mpi_checked(PMPI_Test(&e->requests[i], &done, receive))))
            return false;
    return done;
}

void exchange_start(exchange *e, size_t bytes, exchange_merge *merge, void *argument)
{
    e->bytes = (int)bytes;
    e->merge = merge;
    e->argument = argument;
    e->round = 0;
    e->rounds = 2;
    for (int size = e->size; size > 1; size /= 2)
        e->rounds++;
    e->posted = false;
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
        MPI_Status receive;
        e->posted = !completed(e, &receive);
        if (e->posted)
            return made;
        made = MOVED;
        if (!now.receives)
            continue;
        if (e->round == e->rounds - 1) {
            PMPI_Get_count(&receive, MPI_BYTE, &e->bytes);
            memcpy(e->record, e->received, (size_t)e->bytes);
        } else if (e->rank < now.partner) {
            e->bytes = (int)e->merge(e->argument, e->record, e->received, e->record);
        } else {
            e->bytes = (int)e->merge(e->argument, e->received, e->record, e->record);
        }
    }
    return DONE;
}

bool exchange_knocked(exchange *e)
{
    int found = 0;
    int code = PMPI_Iprobe(MPI_ANY_SOURCE, TAG_EXCHANGE, e->comm, &found, MPI_STATUS_IGNORE);
    return !latch_error(e->failure, mpi_checked(code)) && found;
}
