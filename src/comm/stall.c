/* Turns waiting into a warning and then an error, which name the calls and the missing ranks. */
#include "src/comm/comm.h"
#include "src/comm/failed_submissions.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MAX_OTHERS_NAMED = 3 };

/* The call that has waited longest. */
typedef struct subject {
    const operation *op;
    uint64_t question;
    double since;
} subject;

/* A call that some rank lacks is late whatever else moves. */
static void consider(const coordinator *co, const operation *op, subject *longest)
{
    bool unmatched = op->phase == OP_WAITING;
    subject s = {op, unmatched ? op->live.key : ANY_CALL, op->submitted};
    if ((!unmatched || op->request.kind == CALL_JOIN) && co->last_moved > s.since)
        s.since = co->last_moved;
    if (!longest->op || s.since < longest->since)
        *longest = s;
}

static subject subject_of(const coordinator *co)
{
    subject longest = {0};
    if (co->blocking)
        consider(co, co->blocking, &longest);
    for (entry *e = table_from(&co->live, 0); e; e = table_next(&co->live, e))
        consider(co, HOLDER_OF(e, operation, live), &longest);
    return longest;
}

static bool has_call(void *argument, uint64_t question)
{
    communicator *c = ((const subject *)argument)->op->communicator;
    const coordinator *co = &c->coordinator;
    if (co->joined || question == ANY_CALL)
        return true;
    if (question == ANY_BLOCKING_CALL)
        return co->blocking;
    failed_submissions_announce(c, question);
    return coordinator_find(co, question);
}

static void name_others(const coordinator *co, const operation *named_already, char *text,
                        size_t size)
{
    size_t others = 0;
    *text = '\0';
    for (entry *e = table_from(&co->live, 0); e; e = table_next(&co->live, e)) {
        const operation *op = HOLDER_OF(e, operation, live);
        if (op != named_already && op->phase == OP_WAITING && others++ < MAX_OTHERS_NAMED)
            snprintf(text + strlen(text), size - strlen(text), "%s \"%.32s\"",
                     others == 1 ? "; also unmatched:" : ",", op->request.name);
    }
    if (others > MAX_OTHERS_NAMED)
        snprintf(text + strlen(text), size - strlen(text), " and %zu more",
                 others - MAX_OTHERS_NAMED);
}

static void describe(void *argument, double waited, char text[ERROR_TEXT])
{
    const operation *op = ((const subject *)argument)->op;
    const communicator *c = op->communicator;
    const request *r = &op->request;
    char missing[MISSING_TEXT], others[152], number[40] = "", set[32] = "";
    monitor_missing(&c->monitor, missing, sizeof missing);
    name_others(&c->coordinator, op, others, sizeof others);
    if (op->blocking)
        snprintf(number, sizeof number, " (call %" PRIu64 ")", c->call_number);
    if (c->set)
        snprintf(set, sizeof set, " in process set %d", c->set);
    const char *quote = *r->name ? "\"" : "";
    snprintf(text, ERROR_TEXT, "after %.1f s%s, %.16s%s%s%.80s%s%s is waiting for %s%s", waited,
             set, call_kind_name(r->kind), *r->name ? " " : "", quote, r->name, quote, number,
             missing, others);
}

/* A rank that is shutting down submits nothing again, in any process set. */
static void announce_if_leaving(communicator *c)
{
    const operation *op = c->coordinator.blocking;
    if (!op || op->request.kind != CALL_SHUTDOWN || op->phase != OP_WAITING)
        return;
    for (communicator *each = c; each; each = c->set == 0 ? each->next : NULL)
        failed_submissions_announce_all(each);
}

void stall_mind(communicator *c, double now)
{
    announce_if_leaving(c);
    subject longest = subject_of(&c->coordinator);
    if (!longest.op)
        return;
    uint64_t number = longest.op->blocking ? c->call_number : UINT64_MAX;
    pending_wait late = {{number, longest.question, has_call, &longest},
                         longest.since,
                         c->settings.stall_warning,
                         c->settings.timeout,
                         describe};
    latch_error(&c->failure, stall_check(&c->coordinator.stall, &c->monitor, &late, now));
}

void stall_mind_undriven(const operation *op, double now)
{
    communicator *c = op->communicator;
    coordinator *co = &c->coordinator;
    double since = fmax(op->submitted, co->next_look); /* which whoever drives keeps moving on */
    double waited = now - since;
    const settings *s = &c->settings;
    bool warns = s->stall_warning > 0 && waited >= s->stall_warning && co->warned_undriven != since;
    bool fails = s->timeout > 0 && waited >= s->timeout;
    if (!warns && !fails)
        return;

    char text[ERROR_TEXT];
    snprintf(text, sizeof text,
             "after %.1f s, %s \"%.80s\" is waiting for this rank's main thread, which alone may "
             "call MPI; poll or wait there too, or start MPI with MPI_THREAD_MULTIPLE",
             waited, call_kind_name(op->request.kind), op->request.name);
    if (warns) {
        co->warned_undriven = since;
        warning("%s", text);
    }
    if (fails) {
        latch_error(&c->failure, FAIL(HVD_ERR_TIMEOUT, "timed out: %s", text));
        coordinator_fail_alone(c);
    }
}
