#include "src/engine/call.h"

#include <math.h>

enum { WINDOW_DEPTHS = 4 }; /* an alternating window fills the pipeline this many times over */

static size_t opening_rounds(const call *c)
{
    return c->plan.codec.codec ? (size_t)c->plan.codec.codec->opening_rounds : 0;
}

static size_t tail_count(const call *c)
{
    return codec_recodes(c->plan.codec.codec) ? c->what.count % BLOCK : 0;
}

static pass whole(const call *c)
{
    return (pass){.what = c->what,
                  .shared = opening_rounds(c) > 0 ? c->shared : NULL,
                  .seed = c->seed,
                  .schedule = c->plan.schedule,
                  .space = c->plan.space,
                  .node = c->plan.node,
                  .staged = c->plan.staged,
                  .stages = ALL_STAGES,
                  .fenced = c->plan.exclusive || opening_rounds(c) > 0};
}

static pass opening(call *c, size_t index, const crew *team, host_means host)
{
    const codec_round *round = &c->plan.codec.codec->opening[index];
    pass p = whole(c);
    p.what = (reduction){c->shared,
                         c->shared,
                         round->count,
                         HVD_FLOAT32,
                         round->op,
                         1,
                         1,
                         round->op == HVD_AVERAGE ? team->layout->size : 1};
    p.schedule = &schedule_tree;
    p.space = host.space;
    p.node = host.node;
    p.staged = false;
    pass_cut(&p, team);
    return p;
}

static pass tail(const call *c, const crew *team)
{
    size_t skipped = (c->what.count - tail_count(c)) * element_size(c->what.type);
    pass p = whole(c);
    p.what.input = (const char *)c->what.input + skipped;
    p.what.output = (char *)c->what.output + skipped;
    p.what.count = tail_count(c);
    p.staged |= c->plan.body == BODY_ALTERNATING; /* its stages do overlap */
    pass_cut(&p, team);
    return p;
}

/* Each node is off by half a step at most. A power of two keeps rounding and adding exact. */
static double grid_for(const call *c, int nodes)
{
    double tolerance = c->plan.codec.codec->tolerance(&c->plan.codec.parameters);
    double widest = 2 * (tolerance / nodes) * c->what.divisor / fabs(c->what.postscale);
    return widest < 0x1p-900 ? 0 : ldexp(1, ilogb(fmin(widest, 0x1p900)));
}

pass call_body(const call *c, const crew *team)
{
    pass p = whole(c);
    p.what.count -= tail_count(c);
    const codec *chosen = c->plan.codec.codec;
    p.codec = codec_recodes(chosen) ? &c->plan.codec : NULL;
    p.packer = codec_packs(chosen) ? chosen : NULL;
    p.on_grid = p.packer && chosen->tolerance;
    p.grid = p.on_grid ? grid_for(c, team->layout->nodes) : 0;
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

static bool body_pass(const call *c, size_t index, const crew *team, pass *p)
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

bool call_pass(call *c, size_t index, const crew *team, host_means host, pass *out)
{
    size_t rounds = opening_rounds(c);
    if (index > rounds)
        return body_pass(c, index - rounds - 1, team, out);
    *out = index < rounds ? opening(c, index, team, host) : tail(c, team);
    return true;
}

void call_prepare(call *c, size_t index)
{
    if (index < opening_rounds(c))
        c->plan.codec.codec->opening[index].prepare(c->what.input, c->what.count, c->what.type,
                                                    c->shared);
}
