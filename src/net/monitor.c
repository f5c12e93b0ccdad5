#include "src/net/monitor.h"

#include "src/base/progress.h"
#include "src/net/native.h"
#include "src/net/tags.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NAMED = 16 };
#define TELLING_SECONDS 0.2

hvd_status monitor_open(monitor *m, net_comm comm)
{
    *m = (monitor){.comm = comm};
    m->answered = calloc((size_t)comm.size, sizeof *m->answered);
    m->sent = calloc((size_t)comm.size, sizeof *m->sent);
    return m->answered && m->sent ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory");
}

void monitor_close(monitor *m)
{
    free(m->answered);
    free(m->sent);
}

static hvd_status send_to(monitor *m, int to, int tag)
{
    MPI_Request request = MPI_REQUEST_NULL;
    TRY_MPI(PMPI_Isend(&m->question, tag == TAG_ASK ? sizeof m->question : 0, MPI_BYTE, to, tag,
                       mpi_comm_of(m->comm), &request));
    m->sent[to]++;
    return mpi_checked(PMPI_Request_free(&request));
}

/* *from is the sender, or -1 if nothing has come. */
static hvd_status take(monitor *m, int tag, void *into, int bytes, int *from)
{
    TRY(net_iprobe(m->comm, tag, from));
    if (*from >= 0)
        TRY_MPI(
            PMPI_Recv(into, bytes, MPI_BYTE, *from, tag, mpi_comm_of(m->comm), MPI_STATUS_IGNORE));
    return HVD_OK;
}

hvd_status monitor_ask(monitor *m, uint64_t question)
{
    m->question = question;
    for (int rank = 0; rank < m->comm.size; rank++) {
        m->answered[rank] = rank == m->comm.rank;
        if (rank != m->comm.rank)
            TRY(send_to(m, rank, TAG_ASK));
    }
    return HVD_OK;
}

hvd_status monitor_listen(monitor *m, const listener *here, int *asker)
{
    *asker = INT_MAX;
    for (int tag = TAG_ASK; tag <= TAG_ANSWER;) {
        int from = -1;
        uint64_t question = m->question; /* which an answer leaves as it is */
        TRY(take(m, tag, &question, sizeof question, &from));
        if (from < 0) {
            tag++;
            continue;
        }
        m->received++;
        m->answered[from] |= question == m->question;
        if (tag == TAG_ASK && question == here->question && from < *asker)
            *asker = from;
        if (tag == TAG_ASK && here->answers(here->argument, question))
            TRY(send_to(m, from, TAG_ANSWER));
    }
    int from = -1;
    if (m->theirs.error.status == HVD_OK)
        TRY(take(m, TAG_FAILED, &m->theirs, sizeof m->theirs, &from));
    if (m->theirs.error.status != HVD_OK && m->theirs.call <= here->call)
        return error_restore(&m->theirs.error);
    return HVD_OK;
}

hvd_status monitor_start_draining(monitor *m)
{
    return mpi_checked(PMPI_Ireduce_scatter_block(m->sent, &m->expected, 1, MPI_INT, MPI_SUM,
                                                  mpi_comm_of(m->comm),
                                                  mpi_request_for(&m->counting)));
}

hvd_status monitor_drained(monitor *m, bool *done)
{
    int from = -1;
    TRY(take(m, TAG_FAILED, &m->theirs, sizeof m->theirs, &from));
    if (from >= 0)
        return error_restore(&m->theirs.error);
    TRY(net_test(&m->counting));
    bool counted = !m->counting.active;
    for (int tag = TAG_ASK; counted && tag <= TAG_ANSWER; tag += from < 0) {
        TRY(take(m, tag, &(uint64_t){0}, sizeof(uint64_t), &from));
        m->received += from >= 0;
    }
    *done = counted && m->received >= m->expected;
    return HVD_OK;
}

void monitor_missing(const monitor *m, char *text, size_t size)
{
    char list[MAX_NAMED * 13] = "";
    int missing = 0;
    for (int rank = 0; rank < m->comm.size; rank++)
        if (!m->answered[rank] && missing++ < MAX_NAMED)
            sprintf(list + strlen(list), missing > 1 ? ", %d" : "%d", rank);
    if (missing == 0)
        snprintf(text, size, "the network, a GPU or a server: every rank is present");
    else if (missing <= MAX_NAMED)
        snprintf(text, size, "rank%s %s", missing > 1 ? "s" : "", list);
    else
        snprintf(text, size, "ranks %s and %d more", list, missing - MAX_NAMED);
}

/* MPI may itself be what failed, so its errors are ignored here. */
void monitor_tell_failure(monitor *m, uint64_t call, hvd_status status)
{
    if (m->theirs.error.status != HVD_OK || m->comm.size == 1)
        return;
    m->ours = (failure_notice){.call = call, .error.status = status};
    snprintf(m->ours.error.text, sizeof m->ours.error.text, "rank %d: %s", m->comm.rank,
             hvd_last_error());
    for (int rank = 0; rank < m->comm.size; rank++) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (rank != m->comm.rank && PMPI_Isend(&m->ours, sizeof m->ours, MPI_BYTE, rank, TAG_FAILED,
                                               mpi_comm_of(m->comm), &request) == MPI_SUCCESS)
            PMPI_Request_free(&request);
    }
    /* A first message to a rank has a connection to make, and this may be MPI's last chance. */
    for (double end = seconds_now() + TELLING_SECONDS; seconds_now() < end; sched_yield()) {
        int found = 0;
        PMPI_Iprobe(m->comm.rank, TAG_FAILED, mpi_comm_of(m->comm), &found, MPI_STATUS_IGNORE);
    }
}
