/* Measuring a profile, and finding what is slower than its like. */
#ifndef TUNER_SURVEY_H
#define TUNER_SURVEY_H

#include "src/config/settings.h"
#include "src/net/wait.h"
#include "src/topo/topology.h"
#include "src/tuner/profile.h"

enum { MAX_STRAGGLERS = 16 };

/* Something that has under half the speed of its like. */
typedef struct straggler {
    enum { SLOW_LINK, SLOW_NODE_LINKS, SLOW_PROCESSOR } kind;
    int node, other; /* `other` is for SLOW_LINK */
    double rate, usual;
} straggler;

typedef struct stragglers {
    int count; /* may be more than are listed */
    straggler list[MAX_STRAGGLERS];
} stragglers;

/* `links[i]` is the rate between nodes i and i + 1, and the last closes the ring. A link is slow if
 * even its peak is, and a node if both of its links are. `work` has room for `nodes` numbers. */
void stragglers_of_links(const double *links, const double *peaks, int nodes, double *work,
                         stragglers *found);
void stragglers_of_processors(const double *speeds, int nodes, double *work, stragglers *found);

typedef struct survey {
    profile profile;
    stragglers slow;
    double seconds; /* that it took */
} survey;

/* A waiter for the waits of a survey, and those around it. */
waiter survey_waiter(monitor *w, const settings *limits);

/* Collective and blocking, and gives all ranks the same bytes. `codecs`, which ends with NULL,
 * names any beyond the usual. A stated HVD_LINK overrides what is measured for the network. */
hvd_status survey_take(waiter *w, const topology *found, const settings *stated,
                       const char *const *codecs, survey *out);

#endif
