/* The tuner asks the cost model how a call should run, and caches the answers.
 *
 * It has two profiles of the cluster. The stated one follows from the settings alone. It picks the
 * schedule of exact calls, so that their results repeat from run to run. The known one may have
 * been measured, and picks the rest. Both are the same on every rank, and so is every answer. */
#ifndef TUNER_TUNER_H
#define TUNER_TUNER_H

#include "src/config/settings.h"
#include "src/topo/pipeline.h"
#include "src/tuner/profile.h"

enum { TUNINGS_CACHED = 256 };

typedef struct tuning_query {
    size_t count;
    element type, wide;
    hvd_algorithm algorithm;
    const codec_choice *codec; /* that the call permits, or NULL */
    bool must_code;
    bool on_gpu;
    bool may_be_eager;
    bool overlaps; /* the caller goes on with its work, and may make other calls */
    bool may_swap;
    bool servers_if_exact, servers_if_coded; /* whether they could take it */
} tuning_query;

typedef struct tuning {
    uint64_t key; /* a hash of the query */
    bool coded;
    bool refined;       /* by the codec's `refined` */
    bool latency_bound; /* the exact call would be */
    bool served;
    const schedule *schedule;
    size_t fragment_bytes;
    double seconds;
} tuning;

typedef struct tuner {
    profile stated, known;
    profile learnt; /* the known one, before the link changed */
    bool informed;  /* there is nothing to measure, or no more */
    workload workloads[WORKLOADS];
    workload swap; /* has no schedule unless there are two nodes */
    int servers;
    int sharing; /* how many of the pipeline's nodes are behind one link */
    /* For host memory, and for a GPU's. What decides a result's bits is chosen as if the fragment
     * size and the depth were the defaults, and only then tuned within those in force. */
    cost_engine untuned[2], in_force[2];
    tuning cache[TUNINGS_CACHED];
    uint64_t changes; /* after which an answer may differ */
} tuner;

/* The depth to build a pipeline with, which is needed before any measurement. It is 0 if memory is
 * short. */
int tuner_depth(const profile *stated, const settings *s, const layout *nodes);

hvd_status tuner_open(tuner *t, const profile *stated, const settings *s, const layout *nodes,
                      const pipeline *pipe);
void tuner_learn(tuner *t, const profile *measured);
/* The link has become faster by this factor. */
void tuner_scale_link(tuner *t, double factor);
void tuner_add_servers(tuner *t, int servers);

tuning tuner_choose(tuner *t, const tuning_query *q);

static inline const profile *tuner_stated_profile(const tuner *t)
{
    return &t->stated;
}

static inline const profile *tuner_known_profile(const tuner *t)
{
    return &t->known;
}

/* For a new process set, whose members may not all have heard of a change of the link yet. */
static inline const profile *tuner_learnt_profile(const tuner *t)
{
    return &t->learnt;
}

/* Its answers stay the same for as long as this does. It is never 0. */
static inline uint64_t tuner_version(const tuner *t)
{
    return t->changes + 1;
}

static inline bool tuner_wants_measurement(const tuner *t)
{
    return !t->informed;
}

/* The most data that is worth reducing during negotiation, as wide elements. */
static inline size_t tuner_eager_bytes(const tuner *t)
{
    return t->untuned[false].eager_bytes;
}

#endif
