/* call_unfold, at the end of this file, gives a call's passes in turn. An exact call has an empty
 * tail and one body. A codec of one round has a tail and one body. The rest is for NCCL, which
 * needs the body's phases kept apart, and for codecs of several rounds. */
#include "src/engine/call.h"

#include "src/base/table.h"
#include "src/engine/link.h"

#include <float.h>
#include <math.h>

enum {
    WINDOW_DEPTHS = 4,     /* an alternating window fills the pipeline this many times over */
    SMALL_ROUND = 64 << 10 /* bytes; the time of a smaller round among many nodes is latency */
};

#define FINEST_GRID 0x1p-900

static const codec_rounds *rounds_of(const call *c)
{
    return extras_of(c->plan.codec.codec)->rounds;
}

/* A codec takes whole blocks, so the values after the last one go exact. */
static size_t tail_count(const call *c)
{
    bool covered =
        !codec_recodes(c->plan.codec.codec) || (rounds_of(c) && rounds_of(c)->covers_tail);
    return covered ? 0 : c->what.count % BLOCK;
}

/* An exact pass over the whole buffer, which the other passes are made from. */
static pass base_pass(call *c)
{
    return (pass){.what = c->what,
                  .source = {.origin = c->adds_state ? FROM_FEED : FROM_INPUTS,
                             .feed = c->feed,
                             .state_slicing = c->for_codec.cut},
                  .coding = {.risk = c->risk, .seed = c->seed, .use = c->for_codec.use},
                  .route = c->plan.route,
                  .counters = &c->counters,
                  .phases_run = WITH_ALL,
                  .fenced = c->plan.exclusive};
}

static pass tail(call *c, const pipeline *pipe)
{
    pass p = base_pass(c);
    p.source.offset = c->what.count - tail_count(c);
    p.what.input = (const char *)c->what.input + p.source.offset * element_size(c->what.type);
    p.what.output = (char *)c->what.output + p.source.offset * element_size(c->what.type);
    p.what.count = tail_count(c);
    if (p.route.schedule == &schedule_swap) /* which is only for codes */
        p.route.schedule = &schedule_direct;
    /* Its phases overlap, so it must not use CUDA-aware MPI beside NCCL. */
    p.route.staged |= c->plan.body == BODY_ALTERNATING;
    pass_cut(&p, pipe);
    return p;
}

/* ---- The body ------------------------------------------------------------------------------ */

/* The widest grid that keeps the result within `tolerance`, when each node rounds by up to half a
 * step. It is a power of two, which keeps rounding and adding exact. */
static double grid_for(const call *c, double tolerance, int nodes)
{
    double widest = 2 * (tolerance / nodes) * c->what.divisor / fabs(c->what.postscale);
    return widest < FINEST_GRID ? 0 : ldexp(1, ilogb(fmin(widest, 0x1p900)));
}

static void put_on_grid(coding *made, const call *c, int nodes)
{
    const codec_extras *extras = made->packer->extras;
    double tolerance = extras->tolerance(&c->plan.codec.parameters);
    if (extras->relative)
        tolerance *= c->peak * fabs(c->what.prescale) * fabs(c->what.postscale);
    made->on_grid = true;
    made->grid = grid_for(c, tolerance, c->copies ? 1 : nodes);
    if (extras->relative && c->peak == 0) /* zeros pack only on a grid, and any will do */
        made->grid = FINEST_GRID;
    /* A copy cannot truly overflow, and its receivers need not know its sender's tolerance. */
    made->slack = c->copies ? DBL_MAX : tolerance;
}

pass call_body(call *c, const pipeline *pipe)
{
    pass p = base_pass(c);
    p.what.count -= tail_count(c);
    const codec *chosen = c->plan.codec.codec;
    if (codec_recodes(chosen) && chosen->group_bytes)
        p.coding.format = codec_format_for(&c->plan.codec, pipe->layout->nodes);
    if (p.coding.format.codec && p.what.type == HVD_FLOAT64 && !rounds_of(c))
        p.coding.format = codec_format_for_doubles(p.coding.format);
    p.source.feedback = c->plan.codec.parameters.feedback;
    p.source.deferred = p.source.feedback ? extras_of(chosen)->deferred : 0;
    p.coding.packer = codec_packs(chosen) ? chosen : NULL;
    if (p.coding.packer && chosen->extras->tolerance)
        put_on_grid(&p.coding, c, pipe->layout->nodes);
    p.serving.nodes = c->plan.with_servers;
    if (p.serving.nodes)
        p.serving.counts =
            (service){pipe->layout->nodes, p.serving.nodes->nodes - pipe->layout->nodes};
    p.undivided = c->plan.body == BODY_UNDIVIDED;
    pass_cut(&p, pipe);
    return p;
}

static void keep_one_phase(pass *p, size_t phase)
{
    p->phases_run = 1U << phase;
    p->fenced = true;
    if (p->phases_run != WITH_GATHER) {
        p->what.input = p->what.output;
        p->what.prescale = 1;
    }
}

/* Makes the body's pass with this index, and says whether there is one. */
static bool body_pass(call *c, size_t index, const pipeline *pipe, pass *p)
{
    *p = call_body(c, pipe);
    if (c->plan.body == BODY_PIPELINED)
        return index == 0;
    keep_one_phase(p, index % 3);
    if (c->plan.body == BODY_UNDIVIDED)
        return index == 0 || (index == 1 && (p->what.divisor != 1 || p->what.postscale != 1));

    size_t window = (size_t)WINDOW_DEPTHS * (size_t)pipe->depth;
    p->shape.next_fragment = index / 3 * window;
    if (p->shape.end_fragment > p->shape.next_fragment + window)
        p->shape.end_fragment = p->shape.next_fragment + window;
    return p->shape.next_fragment < p->shape.end_fragment;
}

/* ---- Rounds -------------------------------------------------------------------------------- */

/* Leaves each node's contribution in its leaders' residuals. */
static pass feeding_pass(call *c, const pipeline *pipe)
{
    pass p = base_pass(c);
    p.what.count -= tail_count(c);
    p.source.origin = FROM_FEED;
    p.source.feed.residual = c->for_codec.residual;
    p.source.feedback = true;
    p.phases_run = WITH_GATHER;
    pass_cut(&p, pipe);
    return p;
}

static pass round_pass(call *c, const codec_round *round, const pipeline *pipe)
{
    pass p = base_pass(c);
    if (round->kind == ROUND_REPORT) {
        p.what.count = 0;
    } else if (round->kind == ROUND_EXACT) {
        p.what =
            (reduction){round->data, round->data, round->count, round->type, round->op, 1, 1, 1};
        p.source.origin = FROM_INPUTS;
        bool small = round->count * element_size(round->type) < SMALL_ROUND;
        p.route.schedule =
            small && pipe->layout->nodes > FEW_NODES ? &schedule_tree : p.route.schedule;
    } else {
        p.what = (reduction){
            round->output, round->output, round->count, round->type, HVD_SUM, 1, round->scale, 1};
        p.source.origin = FROM_RESIDUAL;
        p.source.feed.residual = round->data;
        p.source.feed.momentum = round->data == c->for_codec.residual ? c->feed.momentum : NULL;
        p.source.state_slicing.count = round->count;
        p.phases_run = WITH_NETWORK | WITH_BROADCAST;
    }
    if (round->kind == ROUND_CODED) {
        p.coding.format = codec_format_for(&c->plan.codec, pipe->layout->nodes);
        if (round->type == HVD_FLOAT64)
            p.coding.format = codec_format_for_doubles(p.coding.format);
        p.coding.shared = round->shared;
        p.source.feedback = c->plan.codec.parameters.feedback || pass_varies(&p);
    }
    pass_cut(&p, pipe);
    return p;
}

/* How a codec runs its own kernels between rounds. */
static void launch(const codec_call *rounds, any_kernel *const builds[LANE_SETS], const void *job)
{
    const call *c = CONTAINER_OF(rounds, call, for_codec);
    EXECUTOR_RUN(&c->plan.route.workspace->executor, LOCAL_QUEUE, builds, job);
}

/* Once the last round has ended, the codec is asked for the next, and may queue kernels first. */
static progress next_round(call *c, int index, const pipeline *pipe)
{
    if (c->fragments_live > 0)
        return BLOCKED;
    if (c->asked == ROUND_TO_ASK) {
        double start = seconds_now();
        c->for_codec.launch = launch;
        c->asked =
            rounds_of(c)->round(&c->for_codec, index, &c->round) ? ROUND_COMING : NO_MORE_ROUNDS;
        if (c->asked == ROUND_COMING && c->round.kind == ROUND_REPORT)
            executor_copy(&c->plan.route.workspace->executor, LOCAL_QUEUE, &c->for_codec.report,
                          c->round.data, sizeof c->for_codec.report);
        c->counters.work_seconds += seconds_now() - start;
    }
    if (!executor_is_idle(&c->plan.route.workspace->executor, LOCAL_QUEUE))
        return BLOCKED;
    if (c->asked == NO_MORE_ROUNDS)
        return DONE;
    c->asked = ROUND_TO_ASK;
    c->current = round_pass(c, &c->round, pipe);
    return MOVED;
}

/* ---- Unfolding ----------------------------------------------------------------------------- */

bool call_unfold_small(call *c, const pipeline *pipe)
{
    const plan *p = &c->plan;
    if (c->unfold || rounds_of(c) || codec_packs(p->codec.codec) || p->body != BODY_PIPELINED ||
        p->exclusive || p->with_servers || (p->route.link && p->route.link->ordered))
        return false;
    if (p->route.schedule == &schedule_swap && tail_count(c) > 0) /* a row has one schedule */
        return false;
    pass body = call_body(c, pipe);
    bool between_nodes = pipe->layout->nodes > 1;
    if (body.shape.end_fragment != 1 || pass_scratch_bytes(&body) > pass_room(&body, pipe) / 2 ||
        (between_nodes &&
         pass_largest_message(&body, pipe) > p->route.workspace->sizes.message_bytes / 2))
        return false;
    c->current = body;
    c->tail = tail(c, pipe);
    return true;
}

progress call_unfold(call *c, const pipeline *pipe)
{
    size_t index = c->passes_begun;
    progress made = MOVED;
    if (index == 0)
        c->current = tail(c, pipe);
    else if (!rounds_of(c))
        made = body_pass(c, index - 1, pipe, &c->current) ? MOVED : DONE;
    else if (index == 1)
        c->current = feeding_pass(c, pipe);
    else
        made = next_round(c, (int)index - 2, pipe);
    c->passes_begun += made == MOVED;
    return made;
}
