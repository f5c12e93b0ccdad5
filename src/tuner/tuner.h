/* The tuner puts a communicator's calls to the cost model, and remembers the answers.
 *
 * It has two profiles. The stated one follows from settings alone, and picks the algorithm of exact
 * calls, so that they repeat from run to run. The known one may be measured, and picks the rest.
 * Both are the same on every rank, and so is every answer. */
#ifndef TUNER_TUNER_H
#define TUNER_TUNER_H

#include "src/config/settings.h"
#include "src/topo/pipeline.h"
#include "src/tuner/profile.h"

enum { TUNING_KEPT = 256 };

typedef struct tuning_query {
    size_t count;
    element type, wide;
    hvd_algorithm algorithm;
    const codec_choice *codec; /* that the call permits, or NULL */
    bool must_code;
    bool on_gpu;
    bool may_be_eager;
    bool servers_if_exact, servers_if_coded; /* whether they could take it */
} tuning_query;

typedef struct tuning {
    uint64_t key;
    bool coded;
    bool latency_rules; /* an exact call's time */
    bool served;
    const schedule *schedule;
    size_t fragment_bytes;
    double seconds;
} tuning;

typedef struct tuner {
    profile stated, known;
    bool informed; /* there is nothing to measure, or no more */
    workload workloads[WORKLOADS];
    int servers;
    int sharing; /* the pipeline's nodes behind one link: 1, unless each rank acts as a node */
    /* For host memory, and for a GPU's. What decides a result's bits is chosen as if fragment and
     * depth were the defaults, and only then tuned within those in force. */
    cost_engine untuned[2], in_force[2];
    tuning kept[TUNING_KEPT];
} tuner;

/* The depth to build an engine with. That comes before any measurement. */
int tuner_depth(const profile *stated, const settings *s, const layout *nodes);

hvd_status tuner_open(tuner *a, const profile *stated, const settings *s, const layout *nodes,
                      const pipeline *team);
void tuner_learn(tuner *a, const profile *measured);
void tuner_add_servers(tuner *a, int servers);

tuning tuner_choose(tuner *a, const tuning_query *q);

#endif
