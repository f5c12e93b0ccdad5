/* The short way for a small blocking call, whose checks and plan would take longer than its sum.
 *
 * The communicator keeps a few such calls prepared. While it has nothing else to do, one of them is
 * proposed without a task. If the cycle ends at once, and matches just that call, it is done.
 * Otherwise it gets its task after all, and the progress loop takes the cycle from there. So other
 * ranks cannot tell which way a rank has gone. */
#include "src/base/callback.h"
#include "src/base/float_mode.h"
#include "src/comm/internal.h"
#include "src/net/library.h"

#include <string.h>

static const hvd_options no_options = {.size = sizeof no_options};

static const char *text_or_empty(const char *text)
{
    return text ? text : "";
}

/* A name may hold state, and a shape would have to be copied. */
static bool could_be_kept(const communicator *c, const raw_call *given, const hvd_options *o)
{
    return o->size == sizeof *o && !*text_or_empty(o->name) && !o->shape && o->dimensions == 0 &&
           (unsigned)given->type <= HVD_BOOL &&
           given->count <= tuner_eager_bytes(&c->tuner) / element_size(given->type) &&
           (!o->codec || strlen(o->codec) < sizeof c->shortcuts.kept->codec);
}

/* Comparing them as numbers would take 0 for -0. */
static uint64_t bits_of_scale(double scale)
{
    uint64_t bits = 0;
    memcpy(&bits, &scale, sizeof bits);
    return bits;
}

static bool is_same_call(const shortcut *s, const raw_call *given, const hvd_options *o)
{
    const request *r = &s->op.request;
    return r->count == given->count && r->type == given->type && r->op == given->op &&
           r->kind == given->kind && s->options.algorithm == o->algorithm &&
           s->options.priority == o->priority && s->options.scales_stated == o->scales_stated &&
           bits_of_scale(s->options.prescale) == bits_of_scale(o->prescale) &&
           bits_of_scale(s->options.postscale) == bits_of_scale(o->postscale) &&
           (o->codec ? strcmp(s->codec, o->codec) == 0 : !*s->codec);
}

static void keep(communicator *c, shortcut *s, const raw_call *given, const hvd_options *o)
{
    memset(s, 0, offsetof(shortcut, op.why) + 1);
    request r = request_from(given, &c->settings);
    operation_open(&s->op, &c->services, &r, false);
    s->op.request.name = "";
    s->op.blocking = true;
    /* Preparing a call on a GPU would bind the communicator to it. */
    if (r.refused != HVD_OK || r.device != HOST_MEMORY)
        return;
    operation_prepare(&s->op);
    operation_release(&s->op);
    s->options = *o;
    memcpy(s->codec, text_or_empty(o->codec), strlen(text_or_empty(o->codec)));
    s->tuner_version = s->op.request.refused == HVD_OK ? tuner_version(&c->tuner) : 0;
}

/* Its operation, ready to start, or NULL if this call must go the long way. */
static operation *find_or_keep(communicator *c, const raw_call *given, const hvd_options *o)
{
    shortcuts *all = &c->shortcuts;
    uint64_t version = tuner_version(&c->tuner);
    shortcut *s = all->kept;
    while (s < all->kept + SHORTCUTS && !(s->tuner_version == version && is_same_call(s, given, o)))
        s++;
    if (s == all->kept + SHORTCUTS)
        keep(c, s = &all->kept[all->replaced++ % SHORTCUTS], given, o);
    bool is_short = s->tuner_version == version && (s->op.eager || !operation_moves_data(&s->op));
    return is_short && operation_reuse(&s->op, given->input, given->output) ? &s->op : NULL;
}

/* Nobody waits for a turn of the progress loop, or for a record of this call. */
static bool is_quiet(const communicator *c)
{
    return c->runtime->unfinished == 0 && !has_failed(c) && negotiator_is_at_rest(&c->negotiator) &&
           !c->runtime->timeline && c->settings.log < LOG_DEBUG;
}

/* Releases the progress lock. */
static hvd_status run_kept(communicator *c, operation *op)
{
    negotiator *n = &c->negotiator;
    announcement a = {.signature = operation_signature(op), .eager = task_eager_data(op)};
    const proposal *decision = negotiator_try_alone(n, &a, link_changes_proposal(c));
    if (decision) {
        op->call.counters.wire_bytes = negotiator_sent_bytes(n);
        operation_start(op);
        if (op->eager)
            operation_deliver(op, decision->arrays, c->net.size > 1, proposal_bytes(decision));
        operation_record(op);
    }
    operation_release(op);
    if (!decision && !has_failed(c))
        return runtime_run_locked(c, &op->request);

    c->calls.blocking_count++;
    if (has_failed(c))
        progress_fail(c);
    hvd_status status = c->failure.status;
    pthread_mutex_unlock(&c->runtime->progress_lock);
    return status;
}

static bool try_shortcut(communicator *c, const raw_call *given, hvd_status *status)
{
    const hvd_options *o = given->options ? given->options : &no_options;
    if (!could_be_kept(c, given, o) || net_is_finalized() || callback_check_outside() != HVD_OK ||
        pthread_mutex_trylock(&c->runtime->progress_lock) != 0)
        return false;
    float_mode callers = float_mode_enter();
    operation *op = is_quiet(c) ? find_or_keep(c, given, o) : NULL;
    if (op)
        *status = run_kept(c, op);
    else
        pthread_mutex_unlock(&c->runtime->progress_lock);
    float_mode_leave(callers);
    return op;
}

hvd_status comm_call(communicator *c, const raw_call *given)
{
    hvd_status status = HVD_OK;
    if (try_shortcut(c, given, &status))
        return status;
    /* A request that is refused still goes to the other ranks, so that the call fails on all. */
    request r = request_from(given, &c->settings);
    return comm_run(c, &r);
}
