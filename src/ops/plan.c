#include "src/ops/plan.h"

#include "src/net/exchange.h"
#include "src/ops/stateful.h"

#include <math.h>

/* ---- Rules --------------------------------------------------------------------------------- */

static const char NO_SMALLER[] = "no smaller than the type";

bool plan_allows_eager(const services *s, const request *r, bool blocking)
{
    size_t room = blocking ? tuner_eager_bytes(s->tuner) : SCALAR_BYTES;
    return r->device == HOST_MEMORY && r->algorithm == HVD_ALGORITHM_AUTO &&
           r->count <= room / element_size(element_wide(r->type, r->op));
}

/* A lossless codec must give the exact call's bits, and an eager call adds in another order. Larger
 * calls are eager only between two ranks, whose sum has no order. */
static bool has_an_eager_order(const services *s, const request *r)
{
    size_t bytes = r->count * element_size(element_wide(r->type, r->op));
    return plan_allows_eager(s, r, true) && (bytes <= USUAL_EAGER_BYTES || !request_sums_floats(r));
}

static const char *why_declined(const services *s, const request *r)
{
    const codec_rounds *rounds = extras_of(r->codec.codec)->rounds;
    if (!rounds || !rounds->declines)
        return NULL;
    codec_call described = stateful_describe(r, s->pipeline);
    return rounds->declines(&described);
}

static bool saves_nothing(const request *r)
{
    const codec_extras *extras = extras_of(r->codec.codec);
    if (extras->relative) /* with their sign and their form, its points fill the type */
        return ldexp(extras->tolerance(&r->codec.parameters), 8 * (int)element_size(r->type)) < 8;
    if (!codec_recodes(r->codec.codec) || extras->rounds)
        return false;
    codec_format format = codec_format_for(&r->codec, 1);
    size_t group = format.group_blocks * BLOCK;
    return codec_bytes(&format, group, 1) >= group * element_size(r->type);
}

const char *plan_rules_out(const services *s, const request *r)
{
    if (!element_is_float(r->type))
        return "not a float type";
    bool loses = codec_loses(r->codec.codec);
    if (loses && r->op != HVD_SUM && r->op != HVD_AVERAGE)
        return "not a sum or an average";
    if (extras_of(r->codec.codec)->narrows && r->type != HVD_FLOAT64)
        return NO_SMALLER;
    if (s->layout->size == 1)
        return "one rank";
    if (r->count < BLOCK)
        return "less than a block";
    if (r->could_overflow)
        return "could overflow";
    if (!loses && has_an_eager_order(s, r))
        return "small call";
    const char *declined = why_declined(s, r);
    if (declined || !s->settings->selective)
        return declined;
    if (s->layout->nodes == 1)
        return "one node";
    size_t threshold = s->settings->threshold;
    if (threshold != THRESHOLD_AUTO && r->count * element_size(r->type) < threshold)
        return "small call";
    return saves_nothing(r) ? NO_SMALLER : NULL;
}

/* ---- The tuner ----------------------------------------------------------------------------- */

static bool servers_could_take(const servers *all, const request *r)
{
    return all->count > 0 && r->kind == CALL_ALLREDUCE && r->device == HOST_MEMORY &&
           request_sums_floats(r) && r->count * element_size(r->type) >= MIN_SERVED_BYTES;
}

/* A swap has no owner that sees a sum whole, to tell its overflow from noise or to keep what the
 * output cannot hold. So it is for averages, in types with range to spare. */
static bool may_swap(const services *s, const request *r)
{
    double gain = fabs(r->prescale * r->postscale) * (r->op == HVD_AVERAGE ? 1 : s->layout->size);
    return r->kind == CALL_ALLREDUCE && r->type != HVD_FLOAT16 && gain <= 1 + 0x1p-20;
}

plan plan_choose(const services *s, const request *r, bool blocking)
{
    const servers *all = &s->transports->servers;
    plan p = {.codec = {.name = "none"}, .bypassed = r->codec.codec ? plan_rules_out(s, r) : NULL};
    bool permitted = r->codec.codec && !p.bypassed;
    bool servable = servers_could_take(all, r);
    tuning_query q = {.count = r->count,
                      .type = r->type,
                      .wide = element_wide(r->type, r->op),
                      .algorithm = r->algorithm,
                      .codec = permitted ? &r->codec : NULL,
                      .must_code = settings_decide_coding(s->settings),
                      .on_gpu = r->device != HOST_MEMORY,
                      .may_be_eager = plan_allows_eager(s, r, blocking),
                      .overlaps = !blocking,
                      .may_swap = may_swap(s, r),
                      .servers_if_exact = servable,
                      .servers_if_coded = servable && servers_can_run(all, &r->codec)};
    /* A packer is served just when the exact call is, so its servers must know it. */
    if (permitted && codec_packs(r->codec.codec))
        q.servers_if_exact = q.servers_if_coded;

    tuning best = tuner_choose(s->tuner, &q);
    if (best.coded)
        p.codec = r->codec;
    else if (permitted)
        p.bypassed = best.latency_bound ? "small call" : "fast link";
    if (best.refined) /* the name stays the caller's */
        p.codec.codec = extras_of(r->codec.codec)->refined;
    p.route = (route){.schedule = best.schedule, .message_bytes = best.fragment_bytes};
    p.with_servers = best.served ? &all->nodes : NULL;
    p.predicted_seconds = best.seconds;
    return p;
}

bool plan_needs_measurement(const services *s, const request *r)
{
    return tuner_wants_measurement(s->tuner) && r->refused == HVD_OK && r->codec.codec &&
           !plan_rules_out(s, r);
}
