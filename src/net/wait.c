#include "src/net/wait.h"

#include "src/base/clock.h"
#include "src/base/pause.h"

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
static hvd_status ask_in_time(const stall *s, monitor *m, uint64_t question, double deadline,
                              double *asked, double waited)
{
    double notice = notice_for(deadline);
    double turn = notice / 2 * bit_length(m->comm.rank) / (bit_length(m->comm.size) + 1);
    bool holds_back = s->others_asked && waited < s->others_asked + 2 * notice;
    if (*asked || deadline <= 0 || waited < deadline - notice + turn || holds_back)
        return HVD_OK;
    *asked = waited;
    return monitor_ask(m, question);
}

/* Whether a deadline has come, and the answers have had time to arrive. */
static bool is_due(double deadline, double asked, double waited)
{
    return asked && waited >= deadline && waited >= asked + notice_for(deadline) / 2;
}

hvd_status stall_check(stall *s, monitor *m, const pending_wait *late, double now)
{
    if (s->began != late->since)
        *s = (stall){.began = late->since};
    double waited = now - late->since;

    int asker = INT_MAX;
    TRY(monitor_listen(m, &late->listener, &asker));
    /* What the first look finds may be left from an earlier stall. */
    if (asker != INT_MAX && s->listened) {
        s->others_asked = waited;
        s->warned |= !s->asked_for_warning || asker < m->comm.rank; /* the asker will */
    }
    s->listened = true;

    char text[ERROR_TEXT];
    uint64_t question = late->listener.question;
    if (!s->warned)
        TRY(ask_in_time(s, m, question, late->warning, &s->asked_for_warning, waited));
    if (!s->warned && is_due(late->warning, s->asked_for_warning, waited)) {
        s->warned = true;
        late->describe(late->listener.argument, waited, text);
        warning("%s", text);
    }
    TRY(ask_in_time(s, m, question, late->timeout, &s->asked_for_timeout, waited));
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
    w->next_check = w->since + FIRST_CHECK;
}

hvd_status waiter_check(waiter *w)
{
    double now = seconds_now();
    if (now < w->next_check)
        return HVD_OK;
    w->next_check = now + NEXT_CHECK;
    pending_wait late = {
        {UINT64_MAX, ANY_CALL, is_present, w}, w->since, w->warning, w->timeout, describe_work};
    return stall_check(&w->stall, w->monitor, &late, now);
}

hvd_status waiter_complete(waiter *w, hvd_status started)
{
    TRY(started);
    for (waiter_begin(w);; pause_a_moment(seconds_now() - w->since, w->sleeps, false)) {
        TRY(net_test(&w->request));
        if (!w->request.active)
            return HVD_OK;
        TRY(waiter_check(w));
    }
}

hvd_status waiter_barrier(waiter *w)
{
    return waiter_complete(w, net_ibarrier(w->monitor->comm, &w->request));
}

hvd_status waiter_allgather(waiter *w, void *all, size_t bytes_each)
{
    return waiter_complete(w, net_iallgather(w->monitor->comm, all, bytes_each, &w->request));
}

hvd_status waiter_allreduce(waiter *w, void *values, int count, net_reduction how)
{
    return waiter_complete(w, net_iallreduce(w->monitor->comm, values, count, how, &w->request));
}

hvd_status waiter_broadcast(waiter *w, void *data, size_t bytes, int root)
{
    return waiter_complete(w, net_ibroadcast(w->monitor->comm, data, bytes, root, &w->request));
}

hvd_status waiter_fail_together(waiter *w, hvd_status mine)
{
    if (status_is_final(mine))
        return mine;
    monitor *m = w->monitor;
    m->first_failed = mine == HVD_OK ? INT_MAX : m->comm.rank;
    error_save(&m->first_error, mine);
    TRY(waiter_allreduce(w, &m->first_failed, 1, NET_INT_MIN));
    if (m->first_failed == INT_MAX)
        return mine;
    TRY(waiter_broadcast(w, &m->first_error, sizeof m->first_error, m->first_failed));
    return FAIL(m->first_error.status, "rank %d: %s", m->first_failed, m->first_error.text);
}
