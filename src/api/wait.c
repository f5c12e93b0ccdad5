#include "src/api/wait.h"

#include "src/device/device.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>

/* In seconds without progress. Yielding lets ranks that share a core run, at the cost of a system
 * call; sleeping frees the core, at the cost of waking late. */
#define SPIN 20e-6
#define DOZE 0.01
#define ANSWER_TIME 2.0

/* One stretch without progress. Its times are in seconds since it began. */
typedef struct stall {
    double began;
    bool listened;
    double others_asked;                         /* when another rank last did, or 0 */
    double asked_for_warning, asked_for_timeout; /* when this one did */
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
static bool is_due(context *c, const stall *s, double deadline, double *asked, double waited)
{
    double notice = notice_for(deadline);
    if (*asked)
        return waited >= deadline && waited >= *asked + notice / 2;
    double turn = notice / 2 * bit_length(c->watch.rank) / (bit_length(c->watch.size) + 1);
    bool holds_back = s->others_asked && waited < s->others_asked + 2 * notice;
    if (deadline > 0 && waited >= deadline - notice + turn && !holds_back) {
        *asked = waited;
        note(&c->failure, watch_ask(&c->watch));
    }
    return false;
}

static void mind_stall(context *c, const request *r, stall *s, double waited)
{
    int asker = INT_MAX;
    if (!note(&c->failure, watch_listen(&c->watch, c->call_number, &asker)))
        return;
    /* What the first look finds may be left from an earlier stall. */
    if (asker != INT_MAX && s->listened) {
        s->others_asked = waited;
        s->warned |= !s->asked_for_warning || asker < c->watch.rank; /* the asker will */
    }
    s->listened = true;

    char text[ERROR_TEXT];
    if (!s->warned && is_due(c, s, c->settings.stall_warning, &s->asked_for_warning, waited)) {
        s->warned = true;
        describe(c, r, waited, text);
        warning("%s", text);
    }
    if (is_due(c, s, c->settings.timeout, &s->asked_for_timeout, waited)) {
        describe(c, r, waited, text);
        note(&c->failure, FAIL(HVD_ERR_TIMEOUT, "timed out: %s", text));
    }
}

static void pause_a_moment(context *c, const request *r, stall *s)
{
    double waited = seconds_now() - s->began;
    if (waited >= DOZE)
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
        double before = s.began ? seconds_now() : 0;
        progress made = advance(c);
        if (made == BLOCKED && c->failure == HVD_OK) {
            if (!s.began)
                s.began = seconds_now();
            pause_a_moment(c, r, &s);
        } else if (s.began) {
            c->statistics.wait_seconds += before - s.began;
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
