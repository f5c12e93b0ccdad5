/* What is particular to an allreduce, on its way through the coordinator. */
#include "src/ops/allreduce.h"

#include "src/device/device.h"
#include "src/ops/plan.h"
#include "src/ops/stateful.h"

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
    communicator *c = op->communicator;
    op->call.what = reduction_of(r, c->topology.layout.size);
    op->call.plan = plan_choose(c, r, op->blocking);
    op->call.rounds = stateful_describe(r, &c->engine.pipeline);
    TRY(stateful_prepare(op->named, r, &op->call));
    op->eager = r->count == 0 || (op->blocking && plan_is_eager(c, r, &op->call));
    return HVD_OK;
}

/* An exact call needs no memory that the coded one has not taken, so this cannot fail. */
static void replan(operation *op)
{
    op->call.plan = plan_choose(op->communicator, &op->request, false);
    latch_error(&op->communicator->failure, stateful_prepare(op->named, &op->request, &op->call));
}

static void start(operation *op)
{
    stateful_begin(&op->communicator->names, op->named, &op->request, &op->call);
    if (!op->eager)
        plan_route(op->communicator, &op->request, op->blocking, &op->call);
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

static void record(hvd_statistics *s, const operation *op, const pipeline *team,
                   size_t fragment_bytes)
{
    const request *r = &op->request;
    const plan *p = &op->call.plan;
    bool crossed = !op->eager && team->layout->nodes > 1;
    s->calls++;
    s->raw_bytes += r->count * element_size(r->type);
    s->wire_bytes += op->call.account.wire_bytes;
    s->codec_seconds += op->call.account.work_seconds;
    memcpy(s->codec, p->codec.name, sizeof s->codec);
    s->bypassed = p->bypassed;
    s->algorithm = crossed ? p->schedule->name : op->eager ? "inline" : "node";
    s->algorithm = p->with_servers ? "served" : s->algorithm;
    s->predicted_seconds = p->predicted_seconds;
    s->node_link = p->node ? p->node->name : "none";
    s->route = p->staged ? "staged" : crossed && r->device != HOST_MEMORY ? "cuda-aware" : "host";
    s->encodings = encodings(p, team->layout->nodes);
    s->estimated_nmse = estimated_nmse(&op->call);
    s->depth = op->eager ? 1 : team->depth;
    s->fragment_bytes = fragment_bytes;
}

void operation_record(operation *op, const pipeline *team, size_t fragment_bytes)
{
    record(&op->communicator->statistics, op, team, fragment_bytes);
    record(&op->named->statistics, op, team, fragment_bytes);
}

static void succeed(operation *op)
{
    communicator *c = op->communicator;
    const pipeline *team = &c->engine.pipeline;
    size_t fragment_bytes =
        op->eager ? proposal_bytes((const proposal *)c->coordinator.verdict) : 0;
    if (!op->eager && team->layout->nodes > 1) {
        pass body = call_body(&op->call, team);
        fragment_bytes = pass_largest_message(&body, team);
    }
    operation_record(op, team, fragment_bytes);
}

const collective collective_allreduce = {
    .prepare = prepare, .replan = replan, .start = start, .succeed = succeed};
