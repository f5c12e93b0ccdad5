#include "tests/mpi/plan.h"

#include <stdlib.h>
#include <string.h>

/* Every schedule sends each value 2(n - 1) times among n members. */
static double crossings(const outcome *o)
{
    int nodes = library_nodes();
    bool flat = !o->stats.node_link || strcmp(o->stats.node_link, "none") == 0;
    return 2.0 * ((flat ? world.size : nodes) - 1);
}

outcome run_coded(trial t, const char *codec)
{
    outcome o = trial_run(t);
    CHECK_TEXT(o.stats.codec, codec);
    CHECK_THAT(!o.stats.bypassed, "bypassed: %s", o.stats.bypassed);
    CHECK(o.stats.encodings >= (strcmp(o.stats.algorithm, "swap") == 0 ? 1 : 2));

    size_t tail = t.count % HVD_BLOCK;
    double bits = codec[0] == 'q' ? strtod(codec + 1, NULL) : 16;
    double budget = crossings(&o) * (double)(t.count - tail) * bits / 8;
    /* The ranks' check, the exact tail, and a few bytes for each group. */
    double extra = world.size * (2048 + 32.0 * (double)tail) + budget / 100;
    CHECK_THAT(o.wire_bytes >= 0.9 * budget && o.wire_bytes <= budget + extra,
               "%llu bytes on the wire, for a budget of %.0f", (unsigned long long)o.wire_bytes,
               budget);
    return o;
}

outcome run_bypassed(trial t)
{
    outcome o = trial_run(t);
    CHECK_TEXT(o.stats.codec, "none");
    CHECK_THAT(o.stats.bypassed && *o.stats.bypassed, "no reason is given for the bypass");
    CHECK(o.stats.encodings == 0);
    t.options.codec = "none";
    outcome exact = trial_run(t);
    CHECK(!exact.stats.bypassed);
    CHECK(o.digest == exact.digest && o.wire_bytes == exact.wire_bytes);
    return o;
}

void check_all_ranks_planned(const hvd_statistics *stats)
{
    double all[MAX_RANKS];
    world_gather(&stats->predicted_seconds, all, sizeof *all);
    for (int rank = 0; rank < world.size; rank++)
        CHECK(all[rank] > 0 && all[rank] == all[0]);
}
