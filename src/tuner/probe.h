/* Timing the link between two ranks, in about the same time whatever its speed. */
#ifndef TUNER_PROBE_H
#define TUNER_PROBE_H

#include "src/net/wait.h"
#include "src/tuner/profile.h"

enum { PROBE_MESSAGES = 32, PROBE_BUFFER = (PROBE_MESSAGES + 1) * LARGEST_EAGER };

typedef struct probed {
    cost_level level; /* without `shared` and `eager` */
    double peak;      /* the bandwidth at its best moment, which a busy machine spoils least */
} probed;

/* Both ranks call this, with PROBE_BUFFER bytes of `buffer`. It goes on for `seconds` and a few
 * messages, or less on a fast link. */
hvd_status probe_link(waiter *w, int peer, double seconds, void *buffer, probed *out);

/* Sorts `values`, and returns the one that has a `share` of the others below it. */
double probe_quantile(double *values, int count, double share);

#endif
