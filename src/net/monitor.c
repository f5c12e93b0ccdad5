#include "src/net/monitor.h"

#include "src/base/progress.h"
#include "src/net/checked.h"
#include "src/net/tags.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NAMED = 16 };
#define TELLING_SECONDS 0.2

hvd_status monitor_open(monitor *w, MPI_Comm comm, int rank, int size)
{
    *w = (monitor){.comm = comm, .rank = rank, .size = size};
    w->answered = calloc((size_t)size, sizeof *w->answered);
    w->sent = calloc((size_t)size, sizeof *w->sent);
    return w->answered && w->sent ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory");
}

void monitor_close(monitor *w)
{
    free(w->answered);
    free(w->sent);
}

static hvd_status send_to(monitor *w, int to, int tag)
{
    MPI_Request request = MPI_REQUEST_NULL;
    TRY_MPI(PMPI_Isend(&w->question, tag == TAG_ASK ? sizeof w->question : 0, MPI_BYTE, to, tag,
                       w->comm, &request));
    w->sent[to]++;
    return mpi_checked(PMPI_Request_free(&request));
}

/* *from is the sender, or -1 if nothing has come. */
static hvd_status take(monitor *w, int tag, void *into, int bytes, int *from)
{
    int found = 0;
    MPI_Status status;
    TRY_MPI(PMPI_Iprobe(MPI_ANY_SOURCE, tag, w->comm, &found, &status));
    *from = found ? status.MPI_SOURCE : -1;
    if (found)
        TRY_MPI(PMPI_Recv(into, bytes, MPI_BYTE, *from, tag, w->comm, MPI_STATUS_IGNORE));
    return HVD_OK;
}

hvd_status monitor_ask(monitor *w, uint64_t question)
{
    w->question = question;
    for (int rank = 0; rank < w->size; rank++) {
        w->answered[rank] = rank == w->rank;
        if (rank != w->rank)
            TRY(send_to(w, rank, TAG_ASK));
    }
    return HVD_OK;
}

hvd_status monitor_listen(monitor *w, const listener *here, int *asker)
{
    *asker = INT_MAX;
    for (int tag = TAG_ASK; tag <= TAG_ANSWER;) {
        int from = -1;
        uint64_t question = w->question; /* which an answer leaves as it is */
        TRY(take(w, tag, &question, sizeof question, &from));
        if (from < 0) {
            tag++;
            continue;
        }
        w->received++;
        w->answered[from] |= question == w->question;
        if (tag == TAG_ASK && question == here->question && from < *asker)
            *asker = from;
        if (tag == TAG_ASK && here->answers(here->argument, question))
            TRY(send_to(w, from, TAG_ANSWER));
    }
    int from = -1;
    if (w->theirs.status == HVD_OK)
        TRY(take(w, TAG_FAILED, &w->theirs, sizeof w->theirs, &from));
    if (w->theirs.status != HVD_OK && w->theirs.call <= here->call)
        return FAIL(w->theirs.status, "%s", w->theirs.text);
    return HVD_OK;
}

hvd_status monitor_start_draining(monitor *w)
{
    return mpi_checked(PMPI_Ireduce_scatter_block(w->sent, &w->expected, 1, MPI_INT, MPI_SUM,
                                                  w->comm, &w->counting));
}

hvd_status monitor_drained(monitor *w, bool *done)
{
    int counted = 0;
    int from = -1;
    TRY(take(w, TAG_FAILED, &w->theirs, sizeof w->theirs, &from));
    if (from >= 0)
        return FAIL(w->theirs.status, "%s", w->theirs.text);
    TRY_MPI(PMPI_Test(&w->counting, &counted, MPI_STATUS_IGNORE));
    for (int tag = TAG_ASK; counted && tag <= TAG_ANSWER; tag += from < 0) {
        TRY(take(w, tag, &(uint64_t){0}, sizeof(uint64_t), &from));
        w->received += from >= 0;
    }
    *done = counted && w->received >= w->expected;
    return HVD_OK;
}

void monitor_missing(const monitor *w, char *text, size_t size)
{
    char list[MAX_NAMED * 13] = "";
    int missing = 0;
    for (int rank = 0; rank < w->size; rank++)
        if (!w->answered[rank] && missing++ < MAX_NAMED)
            sprintf(list + strlen(list), missing > 1 ? ", %d" : "%d", rank);
    if (missing == 0)
        snprintf(text, size, "the network, a GPU or a server: every rank is present");
    else if (missing <= MAX_NAMED)
        snprintf(text, size, "rank%s %s", missing > 1 ? "s" : "", list);
    else
        snprintf(text, size, "ranks %s and %d more", list, missing - MAX_NAMED);
}

/* MPI may itself be what failed, so its errors are ignored here. */
void monitor_tell_failure(monitor *w, uint64_t call, hvd_status status)
{
    if (w->theirs.status != HVD_OK || w->size == 1)
        return;
    w->ours = (failure_notice){.call = call, .status = status};
    snprintf(w->ours.text, sizeof w->ours.text, "rank %d: %s", w->rank, hvd_last_error());
    for (int rank = 0; rank < w->size; rank++) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (rank != w->rank && PMPI_Isend(&w->ours, sizeof w->ours, MPI_BYTE, rank, TAG_FAILED,
                                          w->comm, &request) == MPI_SUCCESS)
            PMPI_Request_free(&request);
    }
    /* A first message to a rank has a connection to make, and this may be MPI's last chance. */
    for (double end = seconds_now() + TELLING_SECONDS; seconds_now() < end; sched_yield()) {
        int found = 0;
        PMPI_Iprobe(w->rank, TAG_FAILED, w->comm, &found, MPI_STATUS_IGNORE);
    }
}
