#include "src/cli/plan_forecast.h"

#include "src/engine/servers.h"
#include "src/tuner/limits.h"

#include <math.h>
#include <string.h>

enum { LARGEST_TRIED = 1 << 30 };

static const char *const default_codecs[] = {"fp16", "q8", "q4", "q2", "q1", "onebit", NULL};

/* A codec, or NULL, and the schedules that can run it. Any with servers is the last. */
typedef struct candidates {
    const cost_codec *coding;
    const workload *schedules;
    int count;
} candidates;

static candidates without_servers(candidates o)
{
    o.count -= o.schedules[o.count - 1].servers > 0;
    return o;
}

static cost choose(const cost_call *call, candidates o)
{
    if (call->count * sizeof(float) < MIN_SERVED_BYTES)
        o = without_servers(o);
    return cost_choose(call, o.coding, o.schedules, o.count);
}

/* Adds up the cost of all calls. Unless `only` is NULL, they use that schedule and the codec. */
static cost total(cost_call call, const plan_calls *calls, candidates o, const workload *only)
{
    cost sum = {0};
    double max_scratch = 0;
    for (const call_group *g = calls->groups; g < calls->groups + calls->group_count; g++) {
        call.count = (g->values + g->calls / 2) / g->calls;
        cost each = only ? cost_tune(&call, o.coding, only) : choose(&call, o);
        double times = (double)g->values / (double)call.count;
        sum.seconds += times * each.seconds;
        sum.wire_bytes += times * each.wire_bytes;
        sum.state += times * each.state;
        sum.error += each.error * (double)g->values / (double)calls->values;
        max_scratch = fmax(max_scratch, each.scratch);
        sum.choice = each.choice; /* the last group has the largest calls */
        sum.bound = each.bound;
    }
    sum.scratch = max_scratch;
    return sum;
}

/* The least power of two from which the codec is chosen at every size tried. */
static size_t pays_from(cost_call call, candidates o)
{
    size_t from = 0;
    for (size_t bytes = LARGEST_TRIED; bytes >= BLOCK * sizeof(float); bytes /= 2) {
        call.count = bytes / sizeof(float);
        if (choose(&call, o).choice.codec)
            from = bytes;
        else if (from)
            break;
    }
    return from;
}

static void add_codec(forecast *f, cost_call call, const plan_calls *calls, const char *name,
                      candidates o)
{
    for (int i = 0; i < f->codec_count; i++)
        if (strcmp(f->codecs[i].name, name) == 0)
            return;
    codec_forecast *added = &f->codecs[f->codec_count++];
    added->name = name;
    added->best = total(call, calls, o, NULL);
    added->schedules = o.count;
    for (int i = 0; i < o.count; i++)
        added->forced[i] = total(call, calls, o, &o.schedules[i]);
    added->pays_from = pays_from(call, o);
}

static bool suits_servers(const char *name)
{
    codec_choice chosen;
    char why[ERROR_TEXT];
    return codec_parse(name, &chosen, why, sizeof why) && servers_suit(&chosen);
}

hvd_status forecast_make(const plan_request *asked, const plan_calls *calls, profile *p,
                         forecast *out)
{
    *out = (forecast){0};
    if (p->cluster.nodes == 1 && p->cluster.ranks == 1)
        return REFUSE("one rank has nothing to plan; give more nodes, ranks or GPUs");
    if (asked->servers && p->on_gpus)
        return REFUSE("--servers does not go with a profile that has gpus = yes");
    if (!workload_count_all(p->cluster.nodes, out->workloads))
        return FAIL(HVD_ERR_MEMORY, "no memory to walk the schedules");
    out->schedules = p->cluster.nodes > 1 ? WORKLOADS : 1; /* on one node they are all alike */
    if (asked->servers)
        out->workloads[out->schedules++] = workload_served(out->workloads, asked->servers);

    cost_engine engine = *limits_usual(p->on_gpus);
    limits_suit_link(&engine, &p->cluster.network);
    engine.eager_bytes = cost_eager_bytes(&p->cluster, &engine, out->workloads, out->schedules);
    cost_call call = {.cluster = &p->cluster, .engine = &engine, .value_bytes = sizeof(float)};
    candidates any = {NULL, out->workloads, out->schedules};
    add_codec(out, call, calls, "none", any);
    for (const char *const *name = asked->codec_count ? asked->codecs : default_codecs; *name;
         name++) {
        profile_codec *found = NULL;
        TRY(profile_try_codec(p, *name, lane_set_best(), &found));
        any.coding = &found->cost;
        add_codec(out, call, calls, found->name, suits_servers(*name) ? any : without_servers(any));
    }
    return HVD_OK;
}
