#include "src/api/planner.h"

#include "src/api/stateful.h"
#include "src/device/device.h"

enum {
    DEPTH = 8,
    /* Open MPI sends up to 64 KiB over TCP without a handshake, which on a slow link would queue
     * behind data. */
    EAGER_MESSAGE = 62 << 10,
    FAST_LINK_MESSAGE = 256 << 10,
    HOST_PIECE = 512 << 10,
    HOST_MESSAGES = 24 << 20, /* all of a rank's message buffers together */
    /* A launch needs many groups to fill a GPU. */
    DEVICE_MESSAGE = 1 << 20,
    DEVICE_PIECE = 32 * GROUP_BLOCKS * BLOCK * sizeof(float),
    /* Below this a part is mostly latency, and the tree has fewer steps. */
    SMALL_PART = 16 << 10,
    SMALL_ASYNCHRONOUS = 256 << 10,
    FEW_NODES = 4,
    MANY_NODES = 8
};

/* In bytes a second. */
#define FAST_LINK 1e9
#define CORE_OUTRUN 2.5e9 /* a link this fast for each encoding core beats the codecs */

int planner_depth(const settings *s)
{
    return s->depth ? s->depth : DEPTH;
}

/* The most tracks that any rank drives. */
static size_t most_driven(const crew *team)
{
    const layout *l = team->layout;
    int emptiest = l->fullest;
    for (int node = 0; node < l->nodes; node++)
        if (l->first[node + 1] - l->first[node] < emptiest)
            emptiest = l->first[node + 1] - l->first[node];
    return (size_t)((team->slices + emptiest - 1) / emptiest) * (size_t)team->depth;
}

space_sizes planner_sizes(const settings *s, const crew *team, bool on_host)
{
    if (!on_host)
        return (space_sizes){DEVICE_PIECE, s->fragment_bytes ? s->fragment_bytes : DEVICE_MESSAGE};
    size_t usual = s->link.bytes_per_second >= FAST_LINK ? FAST_LINK_MESSAGE : EAGER_MESSAGE;
    size_t wanted = s->fragment_bytes ? s->fragment_bytes : usual;
    size_t most = HOST_MESSAGES / (MAILBOX_BUFFERS + 2) / most_driven(team);
    return (space_sizes){HOST_PIECE, wanted < most ? wanted : most};
}

static bool could_ride(const request *r)
{
    return r->device == HOST_MEMORY && r->algorithm == HVD_ALGORITHM_AUTO &&
           r->count <= RIDER_BYTES / element_size(element_wide(r->type, r->op));
}

static const char *why_declined(const context *c, const request *r)
{
    const codec_rounds *rounds = extras_of(r->codec.codec)->rounds;
    if (!rounds || !rounds->declines)
        return NULL;
    codec_call described = stateful_describe(r, &c->engine.crew);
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

static const char *why_bypassed(const context *c, const request *r)
{
    const settings *s = &c->settings;
    size_t size = element_size(r->type);
    if (!element_is_float(r->type))
        return "not a float type";
    bool loses = codec_loses(r->codec.codec);
    if (loses && r->op != HVD_SUM && r->op != HVD_AVERAGE)
        return "not a sum or an average";
    if (c->topology.layout.size == 1)
        return "one rank";
    if (r->count < BLOCK)
        return "less than a block";
    if (!loses && could_ride(r)) /* riding adds in another order */
        return "small call";
    const char *declined = why_declined(c, r);
    if (declined || !s->selective)
        return declined;
    if (c->topology.layout.nodes == 1)
        return "one node";
    if (r->count * size < s->threshold)
        return "small call";
    if (saves_nothing(r))
        return "no smaller than the type";
    if (r->device == HOST_MEMORY && s->link.bytes_per_second >= CORE_OUTRUN * c->engine.crew.slices)
        return "fast link";
    return NULL;
}

/* Direct encodes twice at any size, and sends 16-bit floats unwidened. Where neither matters, the
 * ring spares a large network its all-to-all traffic. */
static const schedule *choose_schedule(const crew *team, const request *r, bool coded)
{
    switch (r->algorithm) {
    case HVD_ALGORITHM_RING: return &schedule_ring;
    case HVD_ALGORITHM_TREE: return &schedule_tree;
    case HVD_ALGORITHM_DIRECT: return &schedule_direct;
    case HVD_ALGORITHM_TWO_LEVEL: return &schedule_two_level;
    default: break;
    }
    int nodes = team->layout->nodes;
    size_t part = r->count * element_size(r->type) / (size_t)team->slices / (size_t)nodes;
    if (nodes > FEW_NODES && part < SMALL_PART)
        return &schedule_tree;
    bool widened = element_wide(r->type, r->op) != (element)r->type;
    return nodes > MANY_NODES && !coded && !widened ? &schedule_ring : &schedule_direct;
}

plan planner_plan(const context *c, const request *r)
{
    plan p = {.codec = {.name = "none"}, .bypassed = r->codec.codec ? why_bypassed(c, r) : NULL};
    if (!p.bypassed)
        p.codec = r->codec;
    p.schedule = choose_schedule(&c->engine.crew, r, codec_recodes(p.codec.codec));
    return p;
}

bool planner_rides(const request *r, const call *made)
{
    return !made->plan.codec.codec && !made->feeds && could_ride(r);
}

void planner_route(context *c, const request *r, bool blocking, call *made)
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
    if (c->engine.crew.layout->nodes == 1) {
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
