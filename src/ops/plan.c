#include "src/ops/plan.h"

#include "src/device/device.h"
#include "src/ops/stateful.h"
#include "src/tuner/profile_share.h"

/* Below this, an asynchronous call does better to share its messages with others. */
enum { SMALL_ASYNCHRONOUS = 256 << 10 };

/* ---- Rules --------------------------------------------------------------------------------- */

static bool could_be_eager(const communicator *c, const request *r)
{
    size_t most = c->tuner.untuned[false].eager_bytes;
    return r->device == HOST_MEMORY && r->algorithm == HVD_ALGORITHM_AUTO &&
           r->count <= most / element_size(element_wide(r->type, r->op));
}

static const char *why_declined(const communicator *c, const request *r)
{
    const codec_rounds *rounds = extras_of(r->codec.codec)->rounds;
    if (!rounds || !rounds->declines)
        return NULL;
    codec_call described = stateful_describe(r, &c->engine.pipeline);
    return rounds->declines(&described);
}

static bool saves_nothing(const request *r)
{
    if (!codec_recodes(r->codec.codec) || extras_of(r->codec.codec)->rounds)
        return false;
    codec_format format = codec_format_for(&r->codec, 1);
    size_t group = format.group_blocks * BLOCK;
    return codec_bytes(&format, group, 1) >= group * element_size(r->type);
}

const char *plan_rules_out(const communicator *c, const request *r)
{
    const settings *s = &c->settings;
    if (!element_is_float(r->type))
        return "not a float type";
    bool loses = codec_loses(r->codec.codec);
    if (loses && r->op != HVD_SUM && r->op != HVD_AVERAGE)
        return "not a sum or an average";
    if (c->topology.layout.size == 1)
        return "one rank";
    if (r->count < BLOCK)
        return "less than a block";
    if (r->could_overflow)
        return "could overflow";
    if (!loses && could_be_eager(c, r)) /* riding adds in another order */
        return "small call";
    const char *declined = why_declined(c, r);
    if (declined || !s->selective)
        return declined;
    if (c->topology.layout.nodes == 1)
        return "one node";
    if (s->threshold != THRESHOLD_AUTO && r->count * element_size(r->type) < s->threshold)
        return "small call";
    return saves_nothing(r) ? "no smaller than the type" : NULL;
}

/* ---- The model ----------------------------------------------------------------------------- */

static bool servers_could_take(const communicator *c, const request *r)
{
    return c->servers.count > 0 && r->kind == CALL_ALLREDUCE && r->device == HOST_MEMORY &&
           request_sums_floats(r) && r->count * element_size(r->type) >= MIN_SERVED_BYTES;
}

plan plan_choose(communicator *c, const request *r, bool blocking)
{
    plan p = {.codec = {.name = "none"}, .bypassed = r->codec.codec ? plan_rules_out(c, r) : NULL};
    bool permitted = r->codec.codec && !p.bypassed;
    bool servable = servers_could_take(c, r);
    tuning_query q = {.count = r->count,
                      .type = r->type,
                      .wide = element_wide(r->type, r->op),
                      .algorithm = r->algorithm,
                      .codec = permitted ? &r->codec : NULL,
                      .must_code = settings_decide_coding(&c->settings),
                      .on_gpu = r->device != HOST_MEMORY,
                      .may_be_eager = blocking && could_be_eager(c, r),
                      .servers_if_exact = servable,
                      .servers_if_coded = servable && servers_can_run(&c->servers, &r->codec)};
    /* A packer is served just when the exact call is, so its servers must know it. */
    if (permitted && codec_packs(r->codec.codec))
        q.servers_if_exact = q.servers_if_coded;

    tuning given = tuner_choose(&c->tuner, &q);
    if (given.coded)
        p.codec = r->codec;
    else if (permitted)
        p.bypassed = given.latency_rules ? "small call" : "fast link";
    p.schedule = given.schedule;
    p.with_servers = given.served ? &c->servers.nodes : NULL;
    p.message_bytes = given.fragment_bytes;
    p.predicted_seconds = given.seconds;
    return p;
}

bool plan_needs_measurement(const communicator *c, const request *r)
{
    return !c->tuner.informed && r->refused == HVD_OK && r->codec.codec && !plan_rules_out(c, r);
}

hvd_status plan_measure(communicator *c)
{
    profile measured;
    TRY(profile_measured(&c->monitor, &c->topology, &c->settings, &measured));
    tuner_learn(&c->tuner, &measured);
    return HVD_OK;
}

/* ---- The route ----------------------------------------------------------------------------- */

bool plan_is_eager(const communicator *c, const request *r, const call *made)
{
    return !made->plan.codec.codec && !made->feeds && could_be_eager(c, r);
}

void plan_route(communicator *c, const request *r, bool blocking, call *made)
{
    plan *p = &made->plan;
    p->space = &c->host;
    p->node = c->host_link;
    if (r->device == HOST_MEMORY)
        return;

    device_means gpu = device_means_of(c->device);
    const codec_extras *extras = extras_of(p->codec.codec);
    element wide = element_wide(r->type, r->op);
    /* NCCL takes one call at a time, where shared memory lets small ones travel together. */
    bool may_share = !blocking && r->count * element_size(r->type) < SMALL_ASYNCHRONOUS;
    bool by_nccl = gpu.nccl && !may_share && device_nccl_reduces(wide, r->op) && !extras->rounds;
    /* Whether stages that run apart can hand over through the output. */
    bool fits_output = wide == (element)r->type && !made->feeds;
    p->space = gpu.space;
    p->node = by_nccl ? gpu.nccl : p->node;
    if (c->engine.pipeline.layout->nodes == 1) {
        p->body = by_nccl && fits_output ? BODY_UNDIVIDED : BODY_PIPELINED;
        return;
    }
    /* NCCL and CUDA-aware MPI can deadlock if they run at once. */
    bool beside_nccl = c->settings.cuda_aware == CHOICE_ON && (fits_output || !by_nccl);
    bool sizes_vary = codec_packs(p->codec.codec) || extras->varies; /* the host must read them */
    p->staged = sizes_vary || !gpu.cuda_aware_mpi || (gpu.nccl && !beside_nccl);
    p->exclusive = gpu.nccl && gpu.cuda_aware_mpi && c->settings.cuda_aware == CHOICE_ON;
    p->body = by_nccl && !p->staged ? BODY_ALTERNATING : BODY_PIPELINED;
}
