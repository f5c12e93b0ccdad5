#include "src/ops/statistics.h"

#include <math.h>
#include <string.h>

static int encodings(const plan *p, int nodes)
{
    const codec_extras *extras = extras_of(p->codec.codec);
    bool recodes = (codec_recodes(p->codec.codec) && !extras->encodes_once) || extras->narrows;
    return recodes ? p->route.schedule->encodings(nodes) : codec_loses(p->codec.codec);
}

static double estimated_nmse(const call *made)
{
    if (extras_of(made->plan.codec.codec)->rounds)
        return made->for_codec.report.nmse;
    return codec_loses(made->plan.codec.codec) ? NAN : 0;
}

static void add(hvd_statistics *s, const operation *op, const pipeline *pipe, size_t fragment_bytes)
{
    const request *r = &op->request;
    const plan *p = &op->call.plan;
    bool between_nodes = !op->eager && pipe->layout->nodes > 1;
    bool on_gpu = r->device != HOST_MEMORY;
    s->calls++;
    s->raw_bytes += r->count * element_size(r->type);
    s->wire_bytes += op->call.counters.wire_bytes;
    s->codec_seconds += op->call.counters.work_seconds;

    memcpy(s->codec, p->codec.name, sizeof s->codec);
    s->refined = p->codec.codec && p->codec.codec != r->codec.codec ? p->codec.codec->name : NULL;
    s->bypassed = p->bypassed;
    s->algorithm = between_nodes ? p->route.schedule->name : op->eager ? "inline" : "node";
    s->algorithm = p->with_servers ? "served" : s->algorithm;
    s->predicted_seconds = p->predicted_seconds;
    s->node_link = p->route.link ? p->route.link->name : "none";
    s->route = p->route.staged ? "staged" : between_nodes && on_gpu ? "cuda-aware" : "host";
    s->encodings = encodings(p, pipe->layout->nodes);
    s->estimated_nmse = estimated_nmse(&op->call);
    s->depth = op->eager ? 1 : pipe->depth;
    s->fragment_bytes = fragment_bytes;
}

void statistics_add(const operation *op, const pipeline *pipe, size_t fragment_bytes)
{
    add(op->services->statistics, op, pipe, fragment_bytes);
    add(&op->named->statistics, op, pipe, fragment_bytes);
}
