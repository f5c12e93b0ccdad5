/* Turns a long wait into a warning and then an error, which name the calls and the missing ranks.
 */
#include "src/comm/internal.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MAX_OTHERS_NAMED = 3 };

typedef struct waiting_call {
    const task *task;
    uint64_t question; /* to ask the other ranks about it */
    double since;
} waiting_call;

static bool is_unmatched(const task *t)
{
    return t->announcement.state == CALL_WAITING;
}

/* An unmatched call is late whatever else moves. Any other is late only once nothing moves. */
static void consider(const task *t, waiting_call *longest)
{
    waiting_call w = {t, is_unmatched(t) ? task_key(t) : ANY_CALL, t->submitted};
    if (!is_unmatched(t) || t->announcement.role == ROLE_JOIN)
        w.since = fmax(w.since, t->comm->clock.last_moved);
    if (!longest->task || w.since < longest->since)
        *longest = w;
}

static waiting_call longest_waiting(const communicator *c)
{
    waiting_call longest = {0};
    if (c->calls.blocking)
        consider(c->calls.blocking, &longest);
    EACH_ENTRY (e, &c->calls.asynchronous)
        consider(CONTAINER_OF(e, task, in_flight), &longest);
    return longest;
}

/* Answers another rank's question. */
static bool has_call(void *argument, uint64_t question)
{
    communicator *c = ((const waiting_call *)argument)->task->comm;
    if (negotiator_has_joined(&c->negotiator) || question == ANY_CALL)
        return true;
    if (question == ANY_BLOCKING_CALL)
        return c->calls.blocking;
    failed_submissions_announce(c, question);
    return progress_find(c, question);
}

static void name_others(const task *named_already, char *text, size_t size)
{
    size_t others = 0;
    *text = '\0';
    EACH_ENTRY (e, &named_already->comm->calls.asynchronous) {
        const task *t = CONTAINER_OF(e, task, in_flight);
        if (t != named_already && is_unmatched(t) && others++ < MAX_OTHERS_NAMED)
            snprintf(text + strlen(text), size - strlen(text), "%s \"%.32s\"",
                     others == 1 ? "; also unmatched:" : ",", t->op.request.name);
    }
    if (others > MAX_OTHERS_NAMED)
        snprintf(text + strlen(text), size - strlen(text), " and %zu more",
                 others - MAX_OTHERS_NAMED);
}

static void describe(void *argument, double waited, char text[ERROR_TEXT])
{
    const task *t = ((const waiting_call *)argument)->task;
    const communicator *c = t->comm;
    const request *r = &t->op.request;
    char missing[MISSING_TEXT], others[152], number[40] = "", set[32] = "";
    monitor_missing(&c->monitor, missing, sizeof missing);
    name_others(t, others, sizeof others);
    if (t->op.blocking)
        snprintf(number, sizeof number, " (call %" PRIu64 ")", c->calls.blocking_count);
    if (c->set)
        snprintf(set, sizeof set, " in process set %d", c->set);
    const char *quote = *r->name ? "\"" : "";
    snprintf(text, ERROR_TEXT, "after %.1f s%s, %.16s%s%s%.80s%s%s is waiting for %s%s", waited,
             set, call_kind_name(r->kind), *r->name ? " " : "", quote, r->name, quote, number,
             missing, others);
}

/* A rank that is shutting down submits nothing again, in any process set. */
static void announce_failures_if_leaving(communicator *c)
{
    const task *t = c->calls.blocking;
    if (!t || t->announcement.role != ROLE_SHUTDOWN || !is_unmatched(t))
        return;
    for (communicator *each = c; each; each = c->set == 0 ? each->next : NULL)
        failed_submissions_announce_all(each);
}

void stall_check_calls(communicator *c, double now)
{
    announce_failures_if_leaving(c);
    waiting_call longest = longest_waiting(c);
    if (!longest.task)
        return;
    uint64_t number = longest.task->op.blocking ? c->calls.blocking_count : UINT64_MAX;
    pending_wait late = {{number, longest.question, has_call, &longest},
                         longest.since,
                         c->settings.stall_warning,
                         c->settings.timeout,
                         describe};
    latch_error(&c->failure.status, stall_check(&c->clock.stall, &c->monitor, &late, now));
}

void stall_check_main_thread(const task *t, double now)
{
    communicator *c = t->comm;
    /* The time of the next check keeps moving on for as long as any thread makes progress. */
    double since = fmax(t->submitted, c->clock.next_check);
    double waited = now - since;
    const settings *s = &c->settings;
    bool warns = s->stall_warning > 0 && waited >= s->stall_warning &&
                 c->clock.warned_of_main_thread != since;
    bool fails = s->timeout > 0 && waited >= s->timeout;
    if (!warns && !fails)
        return;
    char text[ERROR_TEXT];
    snprintf(text, sizeof text,
             "after %.1f s, %s \"%.80s\" is waiting for this rank's main thread, which alone may "
             "call MPI; poll or wait there too, or start MPI with MPI_THREAD_MULTIPLE",
             waited, call_kind_name(t->op.request.kind), t->op.request.name);
    if (warns) {
        c->clock.warned_of_main_thread = since;
        warning("%s", text);
    }
    if (fails) {
        latch_error(&c->failure.status, FAIL(HVD_ERR_TIMEOUT, "timed out: %s", text));
        progress_fail_alone(c);
    }
}
