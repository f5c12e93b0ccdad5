#include "src/net/wait.h"

#include "src/base/clock.h"
#include "src/base/pause.h"
#include "src/net/checked.h"

#include <limits.h>
#include <stdio.h>

#define ANSWER_TIME 2.0 /* seconds */

static double notice_for(double deadline)
{
    return deadline < 2 * ANSWER_TIME ? deadline / 2 : ANSWER_TIME;
}

static int bit_length(int n)
{
    return n ? 32 - __builtin_clz((unsigned)n) : 0;
}

/* Asks who is there shortly before a deadline. Low ranks ask first and the others hold back, lest
 * every rank connect to every other. */
static hvd_status ask_in_time(const stall *s, monitor *w, uint64_t question, double deadline,
                              double *asked, double waited)
{
    double notice = notice_for(deadline);
    double turn = notice / 2 * bit_length(w->rank) / (bit_length(w->size) + 1);
    bool holds_back = s->others_asked && waited < s->others_asked + 2 * notice;
    if (*asked || deadline <= 0 || waited < deadline - notice + turn || holds_back)
        return HVD_OK;
    *asked = waited;
    return monitor_ask(w, question);
}

/* Whether a deadline has come, and the answers have had time to arrive. */
static bool is_due(double deadline, double asked, double waited)
{
    return asked && waited >= deadline && waited >= asked + notice_for(deadline) / 2;
}

hvd_status stall_check(stall *s, monitor *w, const pending_wait *late, double now)
{
    if (s->began != late->since)
        *s = (stall){.began = late->since};
    double waited = now - late->since;

    int asker = INT_MAX;
    TRY(monitor_listen(w, &late->listener, &asker));
    /* What the first look finds may be left from an earlier stall. */
    if (asker != INT_MAX && s->listened) {
        s->others_asked = waited;
        s->warned |= !s->asked_for_warning || asker < w->rank; /* the asker will */
    }
    s->listened = true;

    char text[ERROR_TEXT];
    uint64_t question = late->listener.question;
    if (!s->warned)
        TRY(ask_in_time(s, w, question, late->warning, &s->asked_for_warning, waited));
    if (!s->warned && is_due(late->warning, s->asked_for_warning, waited)) {
        s->warned = true;
        late->describe(late->listener.argument, waited, text);
        warning("%s", text);
    }
    TRY(ask_in_time(s, w, question, late->timeout, &s->asked_for_timeout, waited));
    if (!is_due(late->timeout, s->asked_for_timeout, waited))
        return HVD_OK;
    late->describe(late->listener.argument, waited, text);
    return FAIL(HVD_ERR_TIMEOUT, "timed out: %s", text);
}

/* ---- Waits that block ---------------------------------------------------------------------- */

static bool is_present(void *unused, uint64_t question)
{
    (void)unused;
    return question == ANY_CALL;
}

static void describe_work(void *argument, double waited, char text[ERROR_TEXT])
{
    const waiter *w = argument;
    char missing[MISSING_TEXT];
    monitor_missing(w->monitor, missing, sizeof missing);
    snprintf(text, ERROR_TEXT, "after %.1f s, %.240s is waiting for %s", waited, w->what, missing);
}

void waiter_begin(waiter *w)
{
    w->since = seconds_now();
    w->next_look = w->since + FIRST_LOOK;
}

hvd_status waiter_check(waiter *w)
{
    double now = seconds_now();
    if (now < w->next_look)
        return HVD_OK;
    w->next_look = now + LOOK_AGAIN;
    pending_wait late = {
        {UINT64_MAX, ANY_CALL, is_present, w}, w->since, w->warning, w->timeout, describe_work};
    return stall_check(&w->stall, w->monitor, &late, now);
}

hvd_status waiter_complete(waiter *w, int code, MPI_Status *got)
{
    TRY_MPI(code);
    for (waiter_begin(w);; pause_a_moment(seconds_now() - w->since, w->sleeps, false)) {
        int done = 0;
        TRY_MPI(PMPI_Test(&w->request, &done, got));
        if (done)
            return HVD_OK;
        TRY(waiter_check(w));
    }
}

hvd_status waiter_broadcast(waiter *w, void *data, size_t bytes, int root)
{
    int code = PMPI_Ibcast(data, (int)bytes, MPI_BYTE, root, w->monitor->comm, &w->request);
    return waiter_complete(w, code, MPI_STATUS_IGNORE);
}

hvd_status waiter_fail_together(waiter *w, hvd_status mine)
{
    if (status_is_final(mine))
        return mine;
    first_failure *first = &w->monitor->first;
    *first = (first_failure){.rank = mine == HVD_OK ? INT_MAX : w->monitor->rank, .status = mine};
    snprintf(first->text, sizeof first->text, "%s", hvd_last_error());
    int code = PMPI_Iallreduce(MPI_IN_PLACE, &first->rank, 1, MPI_INT, MPI_MIN, w->monitor->comm,
                               &w->request);
    TRY(waiter_complete(w, code, MPI_STATUS_IGNORE));
    if (first->rank == INT_MAX)
        return mine;
    TRY(waiter_broadcast(w, first, sizeof *first, first->rank));
    return FAIL(first->status, "rank %d: %s", first->rank, first->text);
}
