/* What is particular to an allreduce, on its way through the coordinator. */
#include "src/api/allreduce.h"

#include "src/api/stateful.h"
#include "src/device/device.h"
#include "src/planner/planner.h"

#include <math.h>
#include <string.h>

reduction reduction_of(const request *r, int ranks)
{
    reduction what = {r->input, r->output,   r->count,     r->type,
                      r->op,    r->prescale, r->postscale, r->op == HVD_AVERAGE ? ranks : 1};
    if (r->type == HVD_BOOL) {
        what.type = HVD_UINT8;
        what.op = r->op == HVD_SUM || r->op == HVD_MAX ? HVD_MAX : HVD_MIN;
    }
    return what;
}

static hvd_status prepare(operation *op)
{
    const request *r = &op->request;
    context *c = op->context;
    op->call.what = reduction_of(r, c->topology.layout.size);
    op->call.plan = planner_plan(c, r, op->blocking);
    op->call.rounds = stateful_describe(r, &c->engine.crew);
    TRY(stateful_prepare(op->named, r, &op->call));
    op->rides = r->count == 0 || (op->blocking && planner_rides(c, r, &op->call));
    return HVD_OK;
}

/* An exact call needs no memory that the coded one has not taken, so this cannot fail. */
static void replan(operation *op)
{
    op->call.plan = planner_plan(op->context, &op->request, false);
    note(&op->context->failure, stateful_prepare(op->named, &op->request, &op->call));
}

static void start(operation *op)
{
    stateful_begin(&op->context->names, op->named, &op->request, &op->call);
    if (!op->rides)
        planner_route(op->context, &op->request, op->blocking, &op->call);
}

static int encodings(const plan *p, int nodes)
{
    bool recodes = codec_recodes(p->codec.codec) && !extras_of(p->codec.codec)->encodes_once;
    return recodes ? p->schedule->encodings(nodes) : codec_loses(p->codec.codec);
}

static double estimated_nmse(const call *made)
{
    if (extras_of(made->plan.codec.codec)->rounds)
        return made->rounds.report.nmse;
    return codec_loses(made->plan.codec.codec) ? NAN : 0;
}

static void record(hvd_statistics *s, const operation *op, const crew *team, size_t fragment_bytes)
{
    const request *r = &op->request;
    const plan *p = &op->call.plan;
    bool crossed = !op->rides && team->layout->nodes > 1;
    s->calls++;
    s->raw_bytes += r->count * element_size(r->type);
    s->wire_bytes += op->call.account.wire_bytes;
    s->codec_seconds += op->call.account.work_seconds;
    memcpy(s->codec, p->codec.name, sizeof s->codec);
    s->bypassed = p->bypassed;
    s->algorithm = crossed ? p->schedule->name : op->rides ? "inline" : "node";
    s->algorithm = p->with_servers ? "served" : s->algorithm;
    s->predicted_seconds = p->predicted_seconds;
    s->node_link = p->node ? p->node->name : "none";
    s->route = p->staged ? "staged" : crossed && r->device != HOST_MEMORY ? "cuda-aware" : "host";
    s->encodings = encodings(p, team->layout->nodes);
    s->estimated_nmse = estimated_nmse(&op->call);
    s->depth = op->rides ? 1 : team->depth;
    s->fragment_bytes = fragment_bytes;
}

void operation_record(operation *op, const crew *team, size_t fragment_bytes)
{
    record(&op->context->statistics, op, team, fragment_bytes);
    record(&op->named->statistics, op, team, fragment_bytes);
}

static void succeed(operation *op)
{
    context *c = op->context;
    const crew *team = &c->engine.crew;
    size_t fragment_bytes = op->rides ? ballot_bytes((const ballot *)c->coordinator.verdict) : 0;
    if (!op->rides && team->layout->nodes > 1) {
        pass body = call_body(&op->call, team);
        fragment_bytes = pass_largest_message(&body, team);
    }
    operation_record(op, team, fragment_bytes);
}

const collective collective_allreduce = {
    .prepare = prepare, .replan = replan, .start = start, .succeed = succeed};
