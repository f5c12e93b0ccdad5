#include "src/engine/call.h"

#include "src/engine/link.h"

#include <math.h>

enum {
    WINDOW_DEPTHS = 4,     /* an alternating window fills the pipeline this many times over */
    SMALL_ROUND = 64 << 10 /* bytes; among more nodes it is mostly latency */
};

static const codec_rounds *rounds_of(const call *c)
{
    return extras_of(c->plan.codec.codec)->rounds;
}

static size_t tail_count(const call *c)
{
    bool covered =
        !codec_recodes(c->plan.codec.codec) || (rounds_of(c) && rounds_of(c)->covers_tail);
    return covered ? 0 : c->what.count % BLOCK;
}

static pass whole(call *c)
{
    return (pass){.account = &c->account,
                  .what = c->what,
                  .risk = c->risk,
                  .seed = c->seed,
                  .use = c->rounds.use,
                  .origin = c->feeds ? FROM_FEED : FROM_INPUTS,
                  .feed = c->feed,
                  .held = c->rounds.cut,
                  .schedule = c->plan.schedule,
                  .message_bytes = c->plan.message_bytes,
                  .space = c->plan.space,
                  .node = c->plan.node,
                  .staged = c->plan.staged,
                  .stages = ALL_STAGES,
                  .fenced = c->plan.exclusive};
}

static pass tail(call *c, const pipeline *team)
{
    pass p = whole(c);
    p.offset = c->what.count - tail_count(c);
    p.what.input = (const char *)c->what.input + p.offset * element_size(c->what.type);
    p.what.output = (char *)c->what.output + p.offset * element_size(c->what.type);
    p.what.count = tail_count(c);
    p.staged |= c->plan.body == BODY_ALTERNATING; /* its stages do overlap */
    pass_cut(&p, team);
    return p;
}

/* ---- The body ------------------------------------------------------------------------------ */

/* Each node is off by half a step at most. A power of two keeps rounding and adding exact. */
static double grid_for(const call *c, double tolerance, int nodes)
{
    double widest = 2 * (tolerance / nodes) * c->what.divisor / fabs(c->what.postscale);
    return widest < 0x1p-900 ? 0 : ldexp(1, ilogb(fmin(widest, 0x1p900)));
}

pass call_body(call *c, const pipeline *team)
{
    pass p = whole(c);
    p.what.count -= tail_count(c);
    const codec *chosen = c->plan.codec.codec;
    if (codec_recodes(chosen) && chosen->group_bytes)
        p.format = codec_format_for(&c->plan.codec, team->layout->nodes);
    p.feedback = c->plan.codec.parameters.feedback;
    p.packer = codec_packs(chosen) ? chosen : NULL;
    p.on_grid = p.packer && chosen->extras->tolerance;
    p.tolerance = p.on_grid ? chosen->extras->tolerance(&c->plan.codec.parameters) : 0;
    p.grid = p.on_grid ? grid_for(c, p.tolerance, team->layout->nodes) : 0;
    p.with_servers = c->plan.with_servers;
    if (p.with_servers)
        p.service = (service){team->layout->nodes, p.with_servers->nodes - team->layout->nodes};
    p.undivided = c->plan.body == BODY_UNDIVIDED;
    pass_cut(&p, team);
    return p;
}

static void keep_one_stage(pass *p, size_t stage)
{
    p->stages = 1U << stage;
    p->fenced = true;
    if (p->stages != STAGE_GATHER) {
        p->what.input = p->what.output;
        p->what.prescale = 1;
    }
}

static bool body_pass(call *c, size_t index, const pipeline *team, pass *p)
{
    *p = call_body(c, team);
    if (c->plan.body == BODY_PIPELINED)
        return index == 0;
    keep_one_stage(p, index % 3);
    if (c->plan.body == BODY_UNDIVIDED)
        return index == 0 || (index == 1 && (p->what.divisor != 1 || p->what.postscale != 1));

    size_t window = (size_t)WINDOW_DEPTHS * (size_t)team->depth;
    p->first_fragment = index / 3 * window;
    if (p->end_fragment > p->first_fragment + window)
        p->end_fragment = p->first_fragment + window;
    return p->first_fragment < p->end_fragment;
}

/* ---- Rounds -------------------------------------------------------------------------------- */

/* Leaves each node's contribution in its drivers' residuals. */
static pass feeding_pass(call *c, const pipeline *team)
{
    pass p = whole(c);
    p.what.count -= tail_count(c);
    p.origin = FROM_FEED;
    p.feed.residual = c->rounds.residual;
    p.feedback = true;
    p.stages = STAGE_GATHER;
    pass_cut(&p, team);
    return p;
}

static pass round_pass(call *c, const codec_round *round, const pipeline *team)
{
    pass p = whole(c);
    if (round->kind == ROUND_REPORT) {
        p.what.count = 0;
    } else if (round->kind == ROUND_EXACT) {
        p.what =
            (reduction){round->data, round->data, round->count, round->type, round->op, 1, 1, 1};
        p.origin = FROM_INPUTS;
        bool small = round->count * element_size(round->type) < SMALL_ROUND;
        p.schedule = small && team->layout->nodes > FEW_NODES ? &schedule_tree : p.schedule;
    } else {
        p.what = (reduction){
            round->output, round->output, round->count, round->type, HVD_SUM, 1, round->scale, 1};
        p.origin = FROM_RESIDUAL;
        p.feed.residual = round->data;
        p.feed.momentum = round->data == c->rounds.residual ? c->feed.momentum : NULL;
        p.held.count = round->count;
        p.stages = STAGE_CROSS | STAGE_SHARE;
    }
    if (round->kind == ROUND_CODED) {
        p.format = codec_format_for(&c->plan.codec, team->layout->nodes);
        if (round->type == HVD_FLOAT64)
            p.format = codec_format_for_doubles(p.format);
        p.shared = round->shared;
        p.feedback = c->plan.codec.parameters.feedback || pass_varies(&p);
    }
    pass_cut(&p, team);
    return p;
}

static void launch(const codec_call *rounds, any_kernel *const builds[LANE_SETS], const void *job)
{
    const call *c = (const call *)((const char *)rounds - offsetof(call, rounds));
    c->plan.space->run(c->plan.space, LOCAL_QUEUE, builds, job);
}

static progress next_round(call *c, int index, const pipeline *team)
{
    if (c->fragments_live > 0)
        return BLOCKED;
    if (c->asked == ROUND_TO_ASK) {
        double start = seconds_now();
        c->rounds.launch = launch;
        c->asked =
            rounds_of(c)->round(&c->rounds, index, &c->round) ? ROUND_COMING : NO_MORE_ROUNDS;
        if (c->asked == ROUND_COMING && c->round.kind == ROUND_REPORT)
            c->plan.space->copy(c->plan.space, LOCAL_QUEUE, &c->rounds.report, c->round.data,
                                sizeof c->rounds.report);
        c->account.work_seconds += seconds_now() - start;
    }
    if (!c->plan.space->idle(c->plan.space, LOCAL_QUEUE))
        return BLOCKED;
    if (c->asked == NO_MORE_ROUNDS)
        return DONE;
    c->asked = ROUND_TO_ASK;
    c->dealing = round_pass(c, &c->round, team);
    return MOVED;
}

bool call_unfold_small(call *c, const pipeline *team)
{
    const plan *p = &c->plan;
    if (c->unfold || rounds_of(c) || codec_packs(p->codec.codec) || p->body != BODY_PIPELINED ||
        p->exclusive || p->with_servers || (p->node && p->node->ordered))
        return false;
    pass body = call_body(c, team);
    bool crosses = team->layout->nodes > 1;
    if (body.end_fragment != 1 || pass_seat_bytes(&body) > pass_room(&body, team) / 2 ||
        (crosses && pass_largest_message(&body, team) > p->space->message_bytes / 2))
        return false;
    c->dealing = body;
    c->tail = tail(c, team);
    return true;
}

progress call_unfold(call *c, const pipeline *team)
{
    size_t index = c->passes_begun;
    progress made = MOVED;
    if (index == 0)
        c->dealing = tail(c, team);
    else if (!rounds_of(c))
        made = body_pass(c, index - 1, team, &c->dealing) ? MOVED : DONE;
    else if (index == 1)
        c->dealing = feeding_pass(c, team);
    else
        made = next_round(c, (int)index - 2, team);
    c->passes_begun += made == MOVED;
    return made;
}
