/* The blocking collectives on a context: agree, plan, submit, and wait. */
#include "src/api/agree.h"
#include "src/api/planner.h"
#include "src/api/stateful.h"
#include "src/api/wait.h"
#include "src/base/float_mode.h"
#include "src/device/device.h"

#include <string.h>

static hvd_status check_usable(const context *c)
{
    if (c->failure != HVD_OK)
        return FAIL(HVD_ERR_STATE, "an earlier call failed for good: %s", c->failure_text);
    int finalized = 0;
    PMPI_Finalized(&finalized);
    return finalized ? FAIL(HVD_ERR_STATE, "MPI has been finalized") : HVD_OK;
}

static reduction reduction_of(const request *r, int ranks)
{
    reduction what = {r->input, r->output,   r->count,     r->type,
                      r->op,    r->prescale, r->postscale, r->op == HVD_AVERAGE ? ranks : 1};
    if (r->type == HVD_BOOL) {
        what.type = HVD_UINT8;
        what.op = r->op == HVD_SUM || r->op == HVD_MAX ? HVD_MAX : HVD_MIN;
    }
    return what;
}

static int encodings(const plan *p, int nodes)
{
    bool recodes = codec_recodes(p->codec.codec) && !extras_of(p->codec.codec)->encodes_once;
    return recodes ? p->schedule->encodings(nodes) : codec_loses(p->codec.codec);
}

static void record(const context *c, hvd_statistics *s, const request *r, const call *made,
                   bool rode)
{
    const plan *p = &made->plan;
    const crew *team = &c->engine.crew;
    bool crossed = !rode && team->layout->nodes > 1;
    s->calls++;
    s->wire_bytes += made->totals.wire_bytes;
    s->codec_seconds += made->totals.work_seconds;
    s->raw_bytes += r->count * element_size(r->type);
    memcpy(s->codec, p->codec.name, sizeof s->codec);
    s->bypassed = p->bypassed;
    s->algorithm = crossed ? p->schedule->name : rode ? "inline" : "node";
    s->node_link = p->node ? p->node->name : "none";
    s->route = p->staged ? "staged" : crossed && r->device != HOST_MEMORY ? "cuda-aware" : "host";
    s->encodings = encodings(p, team->layout->nodes);
    s->depth = rode ? 1 : team->depth;
    s->fragment_bytes = rode ? (uint64_t)c->exchange.bytes : 0;
    if (crossed) {
        pass body = call_body(made, team);
        s->fragment_bytes = pass_largest_message(&body, team);
    }
}

static progress advance_engine(context *c)
{
    return engine_progress(&c->engine);
}

static progress advance_device(context *c)
{
    return device_ready(c->device);
}

static hvd_status run(context *c, named *n, const request *r, call *made)
{
    stateful_begin(&c->names, n, r, made);
    planner_route(c, r, made);
    engine_submit(&c->engine, made);
    return wait_for(c, r, advance_engine);
}

static hvd_status open_device(context *c, const request *r)
{
    device_setup setup = {.ordinal = r->device,
                          .comm = c->comm,
                          .node = c->node,
                          .settings = &c->settings,
                          .sizes = planner_sizes(&c->settings, &c->engine.crew, false),
                          .crew = &c->engine.crew,
                          .shared = &c->shared.segment,
                          .failure = &c->failure,
                          .statistics = &c->statistics};
    TRY(agree_still_here(c, r));
    return device_open(&setup, &c->device);
}

static hvd_status run_on_device(context *c, named *n, const request *r, call *made)
{
    void *callers = device_callers_context();
    hvd_status status = c->device ? HVD_OK : open_device(c, r);
    if (status == HVD_OK) {
        device_follow(c->device, r->stream);
        status = wait_for(c, r, advance_device);
    }
    if (status == HVD_OK)
        status = run(c, n, r, made);
    device_restore_context(callers);
    return status;
}

static hvd_status allreduce_as(context *c, named *n, request *r)
{
    call made = {.what = reduction_of(r, c->topology.layout.size),
                 .plan = planner_plan(c, r),
                 .rounds = stateful_describe(r, &c->engine.crew)};
    r->uses = *r->name ? n->state.uses : c->names.unnamed_uses;
    r->owes = n->state.residual_carry != 0;
    r->refused = stateful_prepare(n, r, &made);
    bool rides = r->refused == HVD_OK && (r->count == 0 || planner_rides(r, &made));
    uint64_t before = c->exchange.sent_bytes;
    TRY(agree(c, r, rides ? &made.what : NULL));
    made.totals.wire_bytes = c->exchange.sent_bytes - before;
    if (rides)
        stateful_begin(&c->names, n, r, &made);
    else
        TRY(r->device == HOST_MEMORY ? run(c, n, r, &made) : run_on_device(c, n, r, &made));
    record(c, &c->statistics, r, &made, rides);
    record(c, &n->statistics, r, &made, rides);
    return HVD_OK;
}

static hvd_status allreduce(context *c, request *r)
{
    named *n = NULL;
    if (r->refused == HVD_OK)
        r->refused = names_take(&c->names, r->name, &n);
    if (!n)
        return agree(c, r, NULL);
    hvd_status status = allreduce_as(c, n, r);
    if (!n->listed && c->failure == HVD_OK)
        names_remove(&c->names, n);
    return status;
}

hvd_status context_allreduce(context *c, const void *input, void *output, size_t count,
                             hvd_type type, hvd_op op, const hvd_options *options)
{
    TRY(check_usable(c));
    float_mode callers = float_mode_enter();
    request r = request_allreduce(input, output, count, type, op, options, &c->settings,
                                  device_ordinal(c->device));
    hvd_status status = allreduce(c, &r);
    float_mode_leave(callers);
    return status;
}

static hvd_status meet(context *c, call_kind kind, const hvd_options *options)
{
    TRY(check_usable(c));
    float_mode callers = float_mode_enter();
    request r = request_without_data(kind, options);
    hvd_status status = agree(c, &r, NULL);
    if (status == HVD_OK && kind == CALL_SHUTDOWN)
        status = agree_still_here(c, &r);
    float_mode_leave(callers);
    return status;
}

hvd_status context_barrier(context *c, const hvd_options *options)
{
    return meet(c, CALL_BARRIER, options);
}

hvd_status context_locally(context *c, hvd_status (*work)(context *, void *), void *argument)
{
    float_mode callers = float_mode_enter();
    hvd_status status = work(c, argument);
    float_mode_leave(callers);
    return status;
}

hvd_status context_together(context *c, const char *what, hvd_status refused,
                            hvd_status (*work)(context *, void *), void *argument)
{
    TRY(check_usable(c));
    request r = request_without_data(CALL_TOGETHER, HVD_OPTIONS(.name = what));
    r.refused = refused;
    TRY(agree(c, &r, NULL));
    TRY(agree_still_here(c, &r));
    return context_locally(c, work, argument);
}

hvd_status context_farewell(context *c)
{
    return meet(c, CALL_SHUTDOWN, NULL);
}
