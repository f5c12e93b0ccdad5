/* Turns waiting into a warning and then an error, which name the calls and the missing ranks. */
#include "src/api/context.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define ANSWER_TIME 2.0 /* seconds */

/* Questions ask for the key of an asynchronous call, which is odd, or for one of these. */
enum { ANY_BLOCKING_CALL = 0, ANY_CALL = 2, MOST_OTHERS_NAMED = 3 };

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
    for (entry *e = roster_from(&co->live, 0); e; e = roster_next(&co->live, e))
        consider(co, HOLDER_OF(e, operation, live), &longest);
    return longest;
}

static bool has_call(void *argument, uint64_t question)
{
    const coordinator *co = argument;
    if (co->joined || question == ANY_CALL)
        return true;
    return question == ANY_BLOCKING_CALL ? co->blocking : coordinator_find(co, question);
}

static void name_others(const coordinator *co, const operation *named_already, char *text,
                        size_t size)
{
    size_t others = 0;
    *text = '\0';
    for (entry *e = roster_from(&co->live, 0); e; e = roster_next(&co->live, e)) {
        const operation *op = HOLDER_OF(e, operation, live);
        if (op != named_already && op->phase == OP_WAITING && others++ < MOST_OTHERS_NAMED)
            snprintf(text + strlen(text), size - strlen(text), "%s \"%.32s\"",
                     others == 1 ? "; also unmatched:" : ",", op->request.name);
    }
    if (others > MOST_OTHERS_NAMED)
        snprintf(text + strlen(text), size - strlen(text), " and %zu more",
                 others - MOST_OTHERS_NAMED);
}

static void describe(const context *c, const operation *op, double waited, char text[ERROR_TEXT])
{
    const request *r = &op->request;
    char missing[160], others[152], number[40] = "", set[32] = "";
    watch_missing(&c->watch, missing, sizeof missing);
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

static double notice_for(double deadline)
{
    return deadline < 2 * ANSWER_TIME ? deadline / 2 : ANSWER_TIME;
}

static int bit_length(int n)
{
    return n ? 32 - __builtin_clz((unsigned)n) : 0;
}

/* Asks who is there shortly before a deadline, and says whether it has come and the answers are in.
 * Low ranks ask first and the others hold back, lest every rank connect to every other. */
static bool is_due(context *c, uint64_t question, double deadline, double *asked, double waited)
{
    const stall *s = &c->coordinator.stall;
    double notice = notice_for(deadline);
    if (*asked)
        return waited >= deadline && waited >= *asked + notice / 2;
    double turn = notice / 2 * bit_length(c->watch.rank) / (bit_length(c->watch.size) + 1);
    bool holds_back = s->others_asked && waited < s->others_asked + 2 * notice;
    if (deadline > 0 && waited >= deadline - notice + turn && !holds_back) {
        *asked = waited;
        note(&c->failure, watch_ask(&c->watch, question));
    }
    return false;
}

void stall_mind(context *c, double now)
{
    coordinator *co = &c->coordinator;
    subject late = subject_of(co);
    if (!late.op)
        return;
    stall *s = &co->stall;
    if (s->began != late.since)
        *s = (stall){.began = late.since};
    double waited = now - late.since;

    listener here = {late.op->blocking ? c->call_number : UINT64_MAX, late.question, has_call, co};
    int asker = INT_MAX;
    if (!note(&c->failure, watch_listen(&c->watch, &here, &asker)))
        return;
    /* What the first look finds may be left from an earlier stall. */
    if (asker != INT_MAX && s->listened) {
        s->others_asked = waited;
        s->warned |= !s->asked_for_warning || asker < c->watch.rank; /* the asker will */
    }
    s->listened = true;

    char text[ERROR_TEXT];
    if (!s->warned &&
        is_due(c, late.question, c->settings.stall_warning, &s->asked_for_warning, waited)) {
        s->warned = true;
        describe(c, late.op, waited, text);
        warning("%s", text);
    }
    if (is_due(c, late.question, c->settings.timeout, &s->asked_for_timeout, waited)) {
        describe(c, late.op, waited, text);
        note(&c->failure, FAIL(HVD_ERR_TIMEOUT, "timed out: %s", text));
    }
}
