/* Finds the links and nodes that a survey has measured as much slower than the rest. */
#include "src/tuner/probe.h"
#include "src/tuner/survey.h"

#include <string.h>

#define SLOW 0.5

/* Not the median: of three nodes' links, one slow node spoils two. */
static double usual_of(const double *rates, int count, double *work)
{
    memcpy(work, rates, (size_t)count * sizeof *work);
    return probe_quantile(work, count, 0.75);
}

static void add(stragglers *found, straggler one)
{
    if (found->count < MAX_STRAGGLERS)
        found->list[found->count] = one;
    found->count++;
}

void stragglers_of_links(const double *links, const double *peaks, int nodes, double *work,
                         stragglers *found)
{
    if (nodes < 3) /* one link has nothing to be compared with */
        return;
    double usual = usual_of(links, nodes, work), limit = SLOW * usual;
    for (int node = 0; node < nodes; node++) {
        int before = (node + nodes - 1) % nodes, next = (node + 1) % nodes;
        if (peaks[node] >= limit)
            continue;
        if (peaks[before] < limit)
            add(found, (straggler){SLOW_NODE_LINKS, node, node, peaks[node], usual});
        else if (peaks[next] >= limit)
            add(found, (straggler){SLOW_LINK, node, next, peaks[node], usual});
    }
}

void stragglers_of_processors(const double *speeds, int nodes, double *work, stragglers *found)
{
    double usual = usual_of(speeds, nodes, work);
    for (int node = 0; node < nodes; node++)
        if (speeds[node] < SLOW * usual)
            add(found, (straggler){SLOW_PROCESSOR, node, node, speeds[node], usual});
}
