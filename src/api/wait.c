#include "src/api/wait.h"

#include "src/device/device.h"

#include <sched.h>
#include <stdio.h>

/* In seconds without progress. Yielding lets ranks that share a core run, at the cost of a system
 * call; sleeping frees the core, at the cost of waking late. */
#define SPIN 20e-6
#define DOZE 0.01
#define ANSWER_TIME 2.0

/* One stretch without progress. */
typedef struct stall {
    double since;
    double asked_for; /* the latest deadline ahead of which the other ranks were asked */
    bool warned;
} stall;

static void describe(const context *c, const request *r, double waited, char text[ERROR_TEXT])
{
    char missing[ERROR_TEXT - 192];
    watch_missing(&c->watch, missing, sizeof missing);
    const char *quote = *r->name ? "\"" : "";
    snprintf(text, ERROR_TEXT, "after %.1f s, %s%s%s%.80s%s (call %llu) is waiting for %s", waited,
             call_kind_name(r->kind), *r->name ? " " : "", quote, r->name, quote,
             (unsigned long long)c->call_number, missing);
}

/* Asks who is there shortly before a deadline, and says whether the deadline has come. */
static bool is_due(context *c, stall *s, double deadline, double waited)
{
    double notice = deadline < 2 * ANSWER_TIME ? deadline / 2 : ANSWER_TIME;
    if (deadline == 0 || waited < deadline - notice)
        return false;
    if (s->asked_for >= deadline)
        return waited >= deadline;
    s->asked_for = deadline;
    note(&c->failure, watch_ask(&c->watch));
    return false;
}

static void mind_stall(context *c, const request *r, stall *s, double waited)
{
    char text[ERROR_TEXT];
    if (!note(&c->failure, watch_listen(&c->watch, c->call_number)))
        return;
    if (!s->warned && is_due(c, s, c->settings.stall_warning, waited)) {
        s->warned = true;
        describe(c, r, waited, text);
        if (!c->watch.asked_by_lower)
            warning("%s", text);
    }
    if (is_due(c, s, c->settings.timeout, waited)) {
        describe(c, r, waited, text);
        note(&c->failure, FAIL(HVD_ERR_TIMEOUT, "timed out: %s", text));
    }
}

static void pause_a_moment(context *c, const request *r, stall *s)
{
    double waited = seconds_now() - s->since;
    if (waited < DOZE)
        c->watch.asked_by_lower = false;
    else
        mind_stall(c, r, s, waited);

    /* A yield does not reach ranks in other scheduling groups, so a crowded rank sleeps early. */
    if (waited >= (c->topology.crowded ? SPIN : DOZE)) {
        double nap = waited < 0.1 ? waited / 100 : 0.001; /* adds at most 1% to the wait */
        nanosleep(&(struct timespec){.tv_nsec = (long)(nap * 1e9)}, NULL);
    } else if (waited > SPIN || c->topology.crowded) {
        sched_yield();
    }
}

hvd_status wait_for(context *c, const request *r, progress (*advance)(context *))
{
    stall s = {0};
    while (c->failure == HVD_OK) {
        double before = s.since ? seconds_now() : 0;
        progress made = advance(c);
        if (made == BLOCKED && c->failure == HVD_OK) {
            if (!s.since)
                s.since = seconds_now();
            pause_a_moment(c, r, &s);
        } else if (s.since) {
            c->statistics.wait_seconds += before - s.since;
            s = (stall){0};
        }
        if (made == DONE && c->failure == HVD_OK)
            return HVD_OK;
    }
    snprintf(c->failure_text, sizeof c->failure_text, "%s", hvd_last_error());
    watch_tell_failure(&c->watch, c->call_number, c->failure);
    device_abandon(c->device);
    return c->failure;
}
