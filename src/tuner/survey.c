/* Each level's members stand in a ring, and link i joins member i to the next. Three rounds time
 * them at any member count: the even links at once, the odd ones at once, and the last one alone.
 */
#include "src/tuner/survey.h"

#include "src/base/progress.h"
#include "src/topo/hardware.h"
#include "src/tuner/probe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EVEN, ODD, ALONE, ROUNDS };
enum { LINK_FIGURES = sizeof(probed) / sizeof(double) };

/* For a round. */
#define NETWORK_SECONDS 0.02
#define NODE_SECONDS 0.003
/* Links that keep this share of their speed when all are busy have met no shared limit. */
#define UNHINDERED 0.75

/* What each rank tells the others. */
typedef struct rank_facts {
    double domain, cores, speed;
} rank_facts;

typedef struct surveyor {
    waiter *waiter;
    const layout *layout;
    survey *taken;
    void *buffer;
    /* Each has room for one more than the ranks. */
    rank_facts *ranks_facts;
    int *members;
    probed *links; /* after a ring's links comes the last one as it was alone */
    double *rates, *peaks, *work;
} surveyor;

/* ---- A level ------------------------------------------------------------------------------- */

static bool is_timed(int link, int members, int round)
{
    if (round == ALONE)
        return link == members - 1 && members > 2;
    if (round == EVEN)
        return link % 2 == 0 && link < members - 1;
    return link % 2 == 1 && members > 2;
}

static hvd_status time_round(surveyor *s, int members, int round, double seconds)
{
    for (int link = 0; link < members; link++) {
        int first = s->members[link], second = s->members[(link + 1) % members];
        int rank = s->layout->rank;
        if (!is_timed(link, members, round) || (rank != first && rank != second))
            continue;
        probed *kept = &s->links[round == ALONE ? members : link];
        TRY(probe_link(s->waiter, rank == first ? second : first, seconds, s->buffer, kept));
        if (rank != first)
            *kept = (probed){0};
    }
    return waiter_barrier(s->waiter); /* where the ranks that time nothing sleep */
}

/* Of one figure, over every `stride`th link below `end`. */
static double median(surveyor *s, size_t offset, int end, int stride)
{
    int count = 0;
    for (int link = 0; link < end; link += stride)
        memcpy(&s->work[count++], (char *)&s->links[link].level + offset, sizeof *s->work);
    return probe_quantile(s->work, count, 0.5);
}

/* Leaves each link's bandwidth in `rates` and `peaks`. */
static hvd_status time_level(surveyor *s, int members, double seconds, cost_level *out)
{
    memset(s->links, 0, (size_t)(members + 1) * sizeof *s->links);
    for (int round = EVEN; round < (members > 2 ? ROUNDS : ODD); round++)
        TRY(time_round(s, members, round, seconds));
    TRY(waiter_allreduce(s->waiter, s->links, (members + 1) * LINK_FIGURES, NET_DOUBLE_MAX));
    const probed *alone = &s->links[members];
    if (members % 2 == 1)
        s->links[members - 1] = *alone;
    int links = members > 2 ? members : 1;
    for (int link = 0; link < links; link++) {
        s->rates[link] = s->links[link].level.bandwidth;
        s->peaks[link] = s->links[link].peak;
    }

    double together = median(s, offsetof(cost_level, bandwidth), members - 1, 2);
    *out = (cost_level){
        .latency = median(s, offsetof(cost_level, latency), links, 1),
        .bandwidth = median(s, offsetof(cost_level, bandwidth), links, 1),
        .overhead = median(s, offsetof(cost_level, overhead), links, 1),
        .processor = median(s, offsetof(cost_level, processor), links, 1),
    };
    if (members >= 4 && together < UNHINDERED * alone->level.bandwidth) {
        out->bandwidth = alone->level.bandwidth;
        out->shared = together * (members - members % 2);
    }
    return HVD_OK;
}

/* ---- The three levels ---------------------------------------------------------------------- */

static hvd_status time_network(surveyor *s, survey *out)
{
    const layout *l = s->layout;
    cost_level *network = &out->profile.cluster.network;
    if (l->nodes == 1)
        return HVD_OK;
    for (int node = 0; node < l->nodes; node++)
        s->members[node] = layout_leader(l, node, 0);
    TRY(time_level(s, l->nodes, NETWORK_SECONDS, network));
    network->eager = LARGEST_EAGER;

    int before = out->slow.count;
    stragglers_of_links(s->rates, s->peaks, l->nodes, s->work, &out->slow);
    if (out->slow.count > before) { /* a call waits for the slowest */
        network->bandwidth = probe_quantile(s->peaks, l->nodes, 0);
        network->shared = 0;
    }
    return HVD_OK;
}

/* Lists `ranks` domain by domain, and returns the number of domains. */
static int sort_by_domain(const surveyor *s, const int *ranks, int count, int *sorted)
{
    for (int i = 0; i < count; i++) {
        int at = i;
        for (; at > 0 && s->ranks_facts[sorted[at - 1]].domain > s->ranks_facts[ranks[i]].domain;
             at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = ranks[i];
    }
    int domains = 1;
    for (int i = 1; i < count; i++)
        domains += s->ranks_facts[sorted[i]].domain != s->ranks_facts[sorted[i - 1]].domain;
    return domains;
}

/* The first of the fullest nodes stands for all. */
static hvd_status time_node(surveyor *s, cost_cluster *c)
{
    const layout *l = s->layout;
    int node = 0, count = l->fullest, near = 1, *sorted = s->members + l->size;
    while (l->first[node + 1] - l->first[node] < count)
        node++;
    c->domains = sort_by_domain(s, l->ranks + l->first[node], count, sorted);
    while (near < count && s->ranks_facts[sorted[near]].domain == s->ranks_facts[sorted[0]].domain)
        near++;

    if (near > 1) {
        memcpy(s->members, sorted, (size_t)near * sizeof *sorted);
        TRY(time_level(s, near, NODE_SECONDS, &c->numa));
        c->node = c->numa;
    }
    if (c->domains > 1) {
        for (int i = 0; i < count; i++) /* neighbours come from opposite halves */
            s->members[i] = sorted[i / 2 + i % 2 * ((count + 1) / 2)];
        TRY(time_level(s, count, NODE_SECONDS, &c->node));
        c->numa = near > 1 ? c->numa : c->node;
    }
    /* In shared memory it is the ranks themselves that copy. */
    c->numa.processor = c->numa.bandwidth;
    c->node.processor = c->node.bandwidth;
    return HVD_OK;
}

/* ---- Processors ---------------------------------------------------------------------------- */

/* A rank's share of the CPUs that its machine's ranks may use, up to one. */
static double share_of_cores(const hardware *h)
{
    cpu_mask all = {0};
    for (int rank = 0; rank < h->ranks; rank++)
        CPU_OR_S(sizeof all.bits, all.bits, all.bits, h->cpus[rank].bits);
    return fmin((double)CPU_COUNT_S(sizeof all.bits, all.bits) / h->ranks, 1);
}

static hvd_status try_codecs(profile *p, lane_set lanes, const char *const *codecs, double *speed)
{
    profile_codec *timed = NULL;
    TRY(profile_try_usual(p, lanes));
    for (; *codecs; codecs++)
        TRY(profile_try_codec(p, *codecs, lanes, &timed));
    double seconds = 0;
    for (int i = 0; i < p->codec_count; i++)
        seconds += 1 / p->codecs[i].cost.encode;
    *speed = p->codec_count / seconds;
    return HVD_OK;
}

/* One rank of each node runs the codecs. A call waits for the slowest node, so its figures stand.
 */
static hvd_status time_processors(surveyor *s, const topology *found, lane_set lanes,
                                  const char *const *codecs, survey *out)
{
    const layout *l = s->layout;
    unsigned cpu = 0, domain = 0;
    syscall(SYS_getcpu, &cpu, &domain, NULL); /* glibc has getcpu only from 2.29 on */
    rank_facts *mine = &s->ranks_facts[l->rank];
    *mine = (rank_facts){domain, share_of_cores(found->hardware), 0};
    hvd_status status =
        l->local_rank == 0 ? try_codecs(&out->profile, lanes, codecs, &mine->speed) : HVD_OK;
    TRY(waiter_fail_together(s->waiter, status));
    TRY(waiter_allgather(s->waiter, s->ranks_facts, sizeof *mine));

    int slowest = 0;
    double cores = 1;
    for (int node = 0; node < l->nodes; node++) {
        const rank_facts *leader = &s->ranks_facts[layout_leader(l, node, 0)];
        s->rates[node] = leader->speed;
        slowest = leader->speed < s->rates[slowest] ? node : slowest;
        cores = fmin(cores, leader->cores);
    }
    stragglers_of_processors(s->rates, l->nodes, s->work, &out->slow);
    out->profile.cluster.cores = cores * l->fullest;
    return waiter_broadcast(s->waiter, &out->profile, sizeof out->profile,
                            layout_leader(l, slowest, 0));
}

static hvd_status time_all(surveyor *s, const topology *found, const settings *stated,
                           const char *const *codecs)
{
    survey *out = s->taken;
    *out = (survey){.profile = profile_typical(s->layout->nodes, s->layout->fullest, false)};
    double began = seconds_now();
    memset(s->buffer, 0, PROBE_BUFFER); /* so that no page fault is timed */
    TRY(time_processors(s, found, stated->simd, codecs, out));
    TRY(time_node(s, &out->profile.cluster));
    TRY(time_network(s, out));
    profile_state_link(&out->profile, stated->link.bytes_per_second, stated->link.seconds);
    out->seconds = seconds_now() - began;
    return waiter_broadcast(s->waiter, out, sizeof *out, 0);
}

waiter survey_waiter(monitor *w, const settings *limits)
{
    return (waiter){.monitor = w,
                    .what = "the measurement of the network",
                    .warning = limits->stall_warning,
                    .timeout = limits->timeout,
                    .sleeps = true};
}

hvd_status survey_take(waiter *w, const topology *found, const settings *stated,
                       const char *const *codecs, survey *out)
{
    const layout *l = &found->layout;
    size_t room = (size_t)l->size + 1;
    surveyor s = {.waiter = w,
                  .layout = l,
                  .taken = malloc(sizeof *s.taken),
                  .buffer = malloc(PROBE_BUFFER),
                  .ranks_facts = calloc(room, sizeof *s.ranks_facts),
                  .members =
                      calloc(2 * room, sizeof *s.members), /* the second half is for sorting */
                  .links = calloc(room, sizeof *s.links),
                  .rates = calloc(room, sizeof *s.rates),
                  .peaks = calloc(room, sizeof *s.peaks),
                  .work = calloc(room, sizeof *s.work)};
    bool ready = s.taken && s.buffer && s.ranks_facts && s.members && s.links && s.rates &&
                 s.peaks && s.work;
    hvd_status status = waiter_fail_together(
        w, ready ? HVD_OK : FAIL(HVD_ERR_MEMORY, "no memory to take a profile"));
    if (ready && status == HVD_OK)
        status = time_all(&s, found, stated, codecs);
    if (status_is_final(status))
        return status; // NOLINT(clang-analyzer-unix.Malloc): MPI may still be writing to them
    if (ready && status == HVD_OK)
        *out = *s.taken;
    free(s.taken);
    free(s.buffer);
    free(s.ranks_facts);
    free(s.members);
    free(s.links);
    free(s.rates);
    free(s.peaks);
    free(s.work); // NOLINT(clang-analyzer-unix.Malloc)
    return status;
}
