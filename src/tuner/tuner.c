#include "src/tuner/tuner.h"

#include "src/base/hash.h"
#include "src/tuner/limits.h"

#include <math.h>
#include <string.h>

#define LONG_CALL ((size_t)1 << 28) /* values */

int tuner_depth(const profile *stated, const settings *s, const layout *nodes)
{
    const cost_engine *e = limits_usual(false);
    if (s->depth || nodes->nodes == 1)
        return s->depth ? s->depth : e->depths[0];
    /* Depth must cover one link's round trip, which two nodes show as well as many. */
    profile pair = *stated;
    profile_resize(&pair, 2, nodes->fullest);
    workload counted;
    if (!workload_count(&schedule_direct, 2, &counted))
        return 0;
    cost_call call = {&pair.cluster, e, LONG_CALL, sizeof(float), sizeof(float)};
    int depth = cost_tune(&call, NULL, &counted).choice.depth;
    return depth > e->depths[0] ? depth : e->depths[0];
}

static cost_cluster cluster_of(const tuner *a, const profile *p, bool on_gpu)
{
    cost_cluster cluster = profile_cluster(p, on_gpu);
    cluster.network.bandwidth /= a->sharing;
    return cluster;
}

hvd_status tuner_open(tuner *a, const profile *stated, const settings *s, const layout *nodes,
                      const pipeline *team)
{
    if (nodes->nodes > 1 && stated->cluster.network.bandwidth == 0)
        return REFUSE("HVD_PROFILE gives no bandwidth for the network, but this job has %d nodes; "
                      "save a profile on several, or set HVD_LINK",
                      nodes->nodes);
    const layout *l = team->layout;
    a->stated = *stated;
    profile_resize(&a->stated, l->nodes, l->fullest);
    a->known = a->stated;
    a->informed = nodes->nodes == 1 || s->profile || s->link.bytes_per_second > 0 ||
                  settings_decide_coding(s);
    a->sharing = nodes->nodes > 1 ? nodes->fullest / l->fullest : 1;

    settings defaults = *s;
    defaults.depth = 0;
    defaults.fragment_bytes = 0;
    pipeline usual = pipeline_for(l, tuner_depth(stated, &defaults, nodes));
    if (usual.depth == 0 || !workload_count_all(l->nodes, a->workloads))
        return FAIL(HVD_ERR_MEMORY, "no memory to walk the schedules");
    for (int on_gpu = 0; on_gpu < 2; on_gpu++) {
        a->untuned[on_gpu] = limits_in_force(&defaults, &usual, on_gpu);
        a->in_force[on_gpu] = limits_in_force(s, team, on_gpu);
    }
    cost_cluster hosts = cluster_of(a, &a->stated, false);
    cost_engine *host = &a->untuned[false];
    host->eager_bytes = cost_eager_bytes(&hosts, host, a->workloads, WORKLOADS);
    return HVD_OK;
}

void tuner_learn(tuner *a, const profile *measured)
{
    a->known = *measured;
    profile_resize(&a->known, a->stated.cluster.nodes, a->stated.cluster.ranks);
    a->informed = true;
    memset(a->kept, 0, sizeof a->kept);
}

void tuner_add_servers(tuner *a, int servers)
{
    a->servers = servers;
    memset(a->kept, 0, sizeof a->kept);
}

typedef struct candidates {
    workload list[WORKLOADS + 1];
    int count;
} candidates;

static candidates candidates_for(const tuner *a, hvd_algorithm asked, bool may_serve)
{
    static const schedule *const named[] = {[HVD_ALGORITHM_RING] = &schedule_ring,
                                            [HVD_ALGORITHM_TREE] = &schedule_tree,
                                            [HVD_ALGORITHM_DIRECT] = &schedule_direct,
                                            [HVD_ALGORITHM_TWO_LEVEL] = &schedule_two_level};
    candidates found = {.count = 0};
    for (const workload *each = a->workloads; each < a->workloads + WORKLOADS; each++) {
        if (named[asked] && each->schedule != named[asked])
            continue;
        found.list[found.count++] = *each;
        if (each->schedule == &schedule_direct && may_serve && a->servers > 0)
            found.list[found.count++] = workload_served(each, a->servers);
    }
    return found;
}

static tuning tuning_from(cost_call call, const cost_engine *in_force, cost best, const cost *exact)
{
    const workload *taken = best.choice.workload;
    call.engine = in_force;
    if (taken)
        best = cost_tune(&call, best.choice.codec, taken);
    return (tuning){.coded = best.choice.codec != NULL,
                    .latency_rules = exact->bound == BOUND_LATENCY,
                    .served = taken && taken->servers > 0,
                    .schedule = taken ? taken->schedule : &schedule_direct,
                    .fragment_bytes = best.choice.fragment,
                    .seconds = best.seconds};
}

static tuning work_out(const tuner *a, const tuning_query *q)
{
    const cost_engine *in_force = &a->in_force[q->on_gpu];
    cost_engine engine = a->untuned[q->on_gpu];
    engine.eager_bytes = q->may_be_eager ? SIZE_MAX : 0;
    cost_cluster stated = cluster_of(a, &a->stated, q->on_gpu);
    cost_cluster known = cluster_of(a, &a->known, q->on_gpu);
    cost_call call = {&stated, &engine, q->count, element_size(q->type), element_size(q->wide)};

    candidates exacts = candidates_for(a, q->algorithm, q->servers_if_exact);
    const workload *taken = cost_best_exact(&call, exacts.list, exacts.count).choice.workload;
    /* NCCL's order of adding depends on the fragment size, and exact calls must repeat. */
    call.cluster = q->on_gpu && !q->codec ? &stated : &known;
    cost exact = cost_best_exact(&call, taken, taken ? 1 : 0);
    if (!q->codec)
        return tuning_from(call, in_force, exact, &exact);

    cost_codec figures = profile_figures(&a->known, q->codec, q->type, q->on_gpu);
    candidates codeds = candidates_for(a, q->algorithm, q->servers_if_coded);
    if (codec_packs(q->codec->codec) && taken) /* it must add in the exact call's order */
        codeds = (candidates){{*taken}, 1};
    cost coded = cost_best_coded(&call, &figures, codeds.list, codeds.count,
                                 q->must_code ? INFINITY : exact.seconds);
    return tuning_from(call, in_force, coded.choice.codec ? coded : exact, &exact);
}

tuning tuner_choose(tuner *a, const tuning_query *q)
{
    uint64_t small = q->type | q->wide << 8 | q->algorithm << 16 | q->must_code << 24 |
                     q->on_gpu << 25 | q->may_be_eager << 26 | q->servers_if_exact << 27 |
                     q->servers_if_coded << 28;
    uint64_t key = hash_word(hash_word(0, small), q->count);
    if (q->codec)
        key = hash_word(hash_text(key, q->codec->name), q->codec->parameters.feedback);
    tuning *kept = &a->kept[key % TUNING_KEPT];
    if (kept->key != key || !kept->schedule) {
        *kept = work_out(a, q);
        kept->key = key;
    }
    return *kept;
}
