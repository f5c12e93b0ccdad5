/* The allreduce. Its passes are the engine's own (src/engine/call.c), so all that is left here is
 * to plan it, and to give it the state that its name keeps. */
#include "src/ops/operation.h"
#include "src/ops/plan.h"
#include "src/ops/stateful.h"
#include "src/ops/statistics.h"

static hvd_status prepare(operation *op)
{
    const request *r = &op->request;
    call *c = &op->call;
    c->plan = plan_choose(op->services, r, op->blocking);
    c->for_codec = stateful_describe(r, op->services->pipeline);
    TRY(stateful_prepare(op->named, r, c));
    bool is_plain = !c->plan.codec.codec && !c->adds_state;
    op->eager = r->count == 0 || (is_plain && plan_allows_eager(op->services, r, op->blocking));
    return HVD_OK;
}

/* Runs if the ranks find that their sum could overflow, which rules the codec out. It cannot fail,
 * since an exact call needs no memory that the coded one has not taken. */
static void replan(operation *op)
{
    op->call.plan = plan_choose(op->services, &op->request, false);
    latch_error(op->services->failure, stateful_prepare(op->named, &op->request, &op->call));
}

static void start(operation *op)
{
    stateful_begin(op->services->names, op->named, &op->request, &op->call);
    if (!op->eager)
        transports_route(op->services->transports, &op->call, operation_uses_gpu(op), op->blocking);
}

static void record(operation *op)
{
    const pipeline *pipe = op->services->pipeline;
    size_t fragment_bytes = op->eager_bytes;
    if (!op->eager && pipe->layout->nodes > 1) {
        pass body = call_body(&op->call, pipe);
        fragment_bytes = pass_largest_message(&body, pipe);
    }
    statistics_add(op, pipe, fragment_bytes);
}

const collective collective_allreduce = {
    .prepare = prepare, .replan = replan, .start = start, .record = record};
