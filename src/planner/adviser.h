/* The adviser puts a context's calls to the cost model, and remembers the answers.
 *
 * It has two profiles. The stated one follows from settings alone, and picks the algorithm of exact
 * calls, so that they repeat from run to run. The known one may be measured, and picks the rest.
 * Both are the same on every rank, and so is every answer. */
#ifndef PLANNER_ADVISER_H
#define PLANNER_ADVISER_H

#include "src/engine/crew.h"
#include "src/profile/profile.h"
#include "src/settings/settings.h"

enum { ADVICE_KEPT = 256 };

typedef struct plan_question {
    size_t count;
    element type, wide;
    hvd_algorithm algorithm;
    const codec_choice *codec; /* that the call permits, or NULL */
    bool must_code;
    bool on_gpu;
    bool may_ride;
    bool servers_if_exact, servers_if_coded; /* whether they could take it */
} plan_question;

typedef struct advice {
    uint64_t key;
    bool coded;
    bool latency_rules; /* an exact call's time */
    bool served;
    const schedule *schedule;
    size_t fragment_bytes;
    double seconds;
} advice;

typedef struct adviser {
    profile stated, known;
    bool informed; /* there is nothing to measure, or no more */
    census censuses[CENSUSES];
    int servers;
    int sharing; /* the crew's nodes behind one link: 1, unless each rank acts as a node */
    /* For host memory, and for a GPU's. What decides a result's bits is chosen as if fragment and
     * depth were the defaults, and only then tuned within those in force. */
    cost_engine untuned[2], in_force[2];
    advice kept[ADVICE_KEPT];
} adviser;

/* The depth to build an engine with. That comes before any measurement. */
int adviser_depth(const profile *stated, const settings *s, const layout *nodes);

hvd_status adviser_open(adviser *a, const profile *stated, const settings *s, const layout *nodes,
                        const crew *team);
void adviser_learn(adviser *a, const profile *measured);
void adviser_add_servers(adviser *a, int servers);

advice adviser_ask(adviser *a, const plan_question *q);

#endif
