#include "src/tuner/tuner.h"

#include "src/base/hash.h"
#include "src/tuner/limits.h"

#include <math.h>
#include <string.h>

#define LONG_CALL ((size_t)1 << 28) /* values */
#define FINE_ERROR 0.03 /* a codec whose limit is lower, such as q4, trains as float32 does */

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

static cost_cluster cluster_of(const tuner *t, const profile *p, bool on_gpu)
{
    cost_cluster cluster = profile_cluster(p, on_gpu);
    cluster.network.bandwidth /= t->sharing;
    return cluster;
}

hvd_status tuner_open(tuner *t, const profile *stated, const settings *s, const layout *nodes,
                      const pipeline *pipe)
{
    if (nodes->nodes > 1 && stated->cluster.network.bandwidth == 0)
        return REFUSE("HVD_PROFILE gives no bandwidth for the network, but this job has %d nodes; "
                      "save a profile on several, or set HVD_LINK",
                      nodes->nodes);
    const layout *l = pipe->layout;
    t->stated = *stated;
    profile_resize(&t->stated, l->nodes, l->fullest);
    t->known = t->learnt = t->stated;
    t->informed = nodes->nodes == 1 || s->profile || s->link.bytes_per_second > 0 ||
                  settings_decide_coding(s);
    t->sharing = nodes->nodes > 1 ? nodes->fullest / l->fullest : 1;

    settings defaults = *s;
    defaults.depth = 0;
    defaults.fragment_bytes = 0;
    pipeline usual = pipeline_for(l, tuner_depth(stated, &defaults, nodes));
    if (usual.depth == 0 || !workload_count_all(l->nodes, t->workloads) ||
        (l->nodes == 2 && !workload_count(&schedule_swap, 2, &t->swap)))
        return FAIL(HVD_ERR_MEMORY, "no memory to walk the schedules");
    for (int on_gpu = 0; on_gpu < 2; on_gpu++) {
        t->untuned[on_gpu] = limits_in_force(&defaults, &usual, on_gpu);
        t->in_force[on_gpu] = limits_in_force(s, pipe, on_gpu);
    }
    cost_cluster hosts = cluster_of(t, &t->stated, false);
    cost_engine *host = &t->untuned[false];
    host->eager_bytes = cost_eager_bytes(&hosts, host, t->workloads, WORKLOADS);
    return HVD_OK;
}

static void forget_answers(tuner *t)
{
    memset(t->cache, 0, sizeof t->cache);
    t->changes++;
}

void tuner_learn(tuner *t, const profile *measured)
{
    t->known = *measured;
    profile_resize(&t->known, t->stated.cluster.nodes, t->stated.cluster.ranks);
    t->learnt = t->known;
    t->informed = true;
    forget_answers(t);
}

void tuner_scale_link(tuner *t, double factor)
{
    t->known.cluster.network.bandwidth *= factor;
    t->known.cluster.network.shared *= factor;
    forget_answers(t);
}

void tuner_add_servers(tuner *t, int servers)
{
    t->servers = servers;
    forget_answers(t);
}

typedef struct candidates {
    workload list[WORKLOADS + 1];
    int count;
} candidates;

static candidates candidates_for(const tuner *t, hvd_algorithm asked, bool may_serve)
{
    static const schedule *const named[] = {[HVD_ALGORITHM_RING] = &schedule_ring,
                                            [HVD_ALGORITHM_TREE] = &schedule_tree,
                                            [HVD_ALGORITHM_DIRECT] = &schedule_direct,
                                            [HVD_ALGORITHM_TWO_LEVEL] = &schedule_two_level};
    candidates found = {.count = 0};
    for (const workload *each = t->workloads; each < t->workloads + WORKLOADS; each++) {
        if (named[asked] && each->schedule != named[asked])
            continue;
        found.list[found.count++] = *each;
        if (each->schedule == &schedule_direct && may_serve && t->servers > 0)
            found.list[found.count++] = workload_served(each, t->servers);
    }
    return found;
}

static tuning tuning_from(cost_call call, cost_engine in_force, cost best, const cost *exact)
{
    const workload *chosen = best.choice.workload;
    limits_suit_link(&in_force, &call.cluster->network);
    call.engine = &in_force;
    if (chosen)
        best = cost_tune(&call, best.choice.codec, chosen);
    return (tuning){.coded = best.choice.codec != NULL,
                    .latency_bound = exact->bound == BOUND_LATENCY,
                    .served = chosen && chosen->servers > 0,
                    .schedule = chosen ? chosen->schedule : &schedule_direct,
                    .fragment_bytes = best.choice.fragment,
                    .seconds = best.seconds};
}

/* On a host, a call that overlaps takes its time from the caller's computing. */
static bool may_refine(const tuning_query *q, const cost *coded)
{
    const codec *c = q->codec->codec;
    if (!extras_of(c)->refined || !coded->choice.codec || coded->choice.workload->servers > 0)
        return false;
    return !q->overlaps || q->on_gpu || c->limit(&q->codec->parameters, GROUP_BLOCKS) > FINE_ERROR;
}

/* Turns the time that the link leaves idle into a smaller error. */
static tuning refined_tuning(const tuner *t, const tuning_query *q, cost_call call, cost coded,
                             const cost *exact)
{
    const cost_codec *plain = coded.choice.codec;
    cost_codec refined = profile_refined_figures(*plain, q->codec);
    const cost_choice others[] = {{.codec = &refined, .workload = coded.choice.workload},
                                  {.codec = plain, .workload = &t->swap},
                                  {.codec = &refined, .workload = &t->swap}};
    bool swaps = q->may_swap && t->swap.schedule && q->algorithm == HVD_ALGORITHM_AUTO;
    cost best = cost_refine(&call, &coded, others, swaps ? 3 : 1, exact->seconds);
    tuning made = tuning_from(call, t->in_force[q->on_gpu], best, exact);
    made.refined = best.choice.codec == &refined;
    return made;
}

static tuning consult_model(const tuner *t, const tuning_query *q)
{
    cost_engine engine = t->untuned[q->on_gpu];
    engine.eager_bytes = q->may_be_eager ? SIZE_MAX : 0;
    cost_cluster stated = cluster_of(t, &t->stated, q->on_gpu);
    cost_cluster known = cluster_of(t, &t->known, q->on_gpu);
    cost_call call = {&stated, &engine, q->count, element_size(q->type), element_size(q->wide)};

    candidates exacts = candidates_for(t, q->algorithm, q->servers_if_exact);
    const workload *chosen = cost_best_exact(&call, exacts.list, exacts.count).choice.workload;
    /* NCCL's order of adding depends on the fragment size, and exact calls must repeat. */
    call.cluster = q->on_gpu && !q->codec ? &stated : &known;
    limits_suit_link(&engine, &call.cluster->network);
    cost exact = cost_best_exact(&call, chosen, chosen ? 1 : 0);
    if (!q->codec)
        return tuning_from(call, t->in_force[q->on_gpu], exact, &exact);

    cost_codec figures = profile_figures(&t->known, q->codec, q->type, q->on_gpu);
    candidates codeds = candidates_for(t, q->algorithm, q->servers_if_coded);
    if (codec_packs(q->codec->codec) && chosen) /* it must add in the exact call's order */
        codeds = (candidates){{*chosen}, 1};
    cost coded = cost_best_coded(&call, &figures, codeds.list, codeds.count,
                                 q->must_code ? INFINITY : exact.seconds);
    if (may_refine(q, &coded))
        return refined_tuning(t, q, call, coded, &exact);
    return tuning_from(call, t->in_force[q->on_gpu], coded.choice.codec ? coded : exact, &exact);
}

tuning tuner_choose(tuner *t, const tuning_query *q)
{
    uint64_t small = q->type | q->wide << 8 | q->algorithm << 16 | q->must_code << 24 |
                     q->on_gpu << 25 | q->may_be_eager << 26 | q->servers_if_exact << 27 |
                     q->servers_if_coded << 28 | q->overlaps << 29 | q->may_swap << 30;
    uint64_t key = hash_word(hash_word(0, small), q->count);
    if (q->codec)
        key = hash_word(hash_text(key, q->codec->name), q->codec->parameters.feedback);
    tuning *cached = &t->cache[key % TUNINGS_CACHED];
    if (cached->key != key || !cached->schedule) {
        *cached = consult_model(t, q);
        cached->key = key;
    }
    return *cached;
}
