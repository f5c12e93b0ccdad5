/* Measuring a profile, and finding what is slower than its like. */
#ifndef PROFILE_SURVEY_H
#define PROFILE_SURVEY_H

#include "src/profile/profile.h"
#include "src/settings/settings.h"
#include "src/topology/topology.h"
#include "src/transport/wait.h"

enum { MOST_LAGGARDS = 16 };

/* Something that has under half the speed of its like. */
typedef struct laggard {
    enum { SLOW_LINK, SLOW_NODE_LINKS, SLOW_PROCESSOR } kind;
    int node, other; /* `other` is for SLOW_LINK */
    double rate, usual;
} laggard;

typedef struct laggards {
    int count; /* may be more than are listed */
    laggard list[MOST_LAGGARDS];
} laggards;

/* `links[i]` is the rate between nodes i and i + 1, and the last closes the ring. A link is slow if
 * even its peak is, and a node if both of its links are. `work` has room for `nodes` numbers. */
void laggards_of_links(const double *links, const double *peaks, int nodes, double *work,
                       laggards *found);
void laggards_of_processors(const double *speeds, int nodes, double *work, laggards *found);

typedef struct survey {
    profile profile;
    laggards slow;
    double seconds; /* that it took */
} survey;

/* A waiter for the waits of a survey, and those around it. */
waiter survey_waiter(watch *w, const settings *limits);

/* Collective and blocking, and gives all ranks the same bytes. `codecs`, which ends with NULL,
 * names any beyond the usual. A stated HVD_LINK overrides what is measured for the network. */
hvd_status survey_take(waiter *w, const topology *found, const settings *stated,
                       const char *const *codecs, survey *out);

#endif
