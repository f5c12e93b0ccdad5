/* Figures for a cluster that nobody has measured. They are assumptions, which `hvd plan --save`
 * writes out. */
#include "src/tuner/profile.h"

/* Shared memory, and TCP under Open MPI. */
static const cost_level shared_memory = {.latency = 1e-6, .bandwidth = 5e9, .processor = 5e9};
static const cost_level tcp = {
    .latency = 25e-6, .overhead = 10e-6, .processor = 2e9, .eager = LARGEST_EAGER};

/* NVLink, and RDMA. Kernels' launches count as latency and overhead. */
static const cost_level nvlink = {.latency = 10e-6, .bandwidth = 100e9};
static const cost_level rdma = {.latency = 20e-6, .overhead = 10e-6};

profile profile_typical(int nodes, int ranks, bool on_gpus)
{
    cost_level inside = on_gpus ? nvlink : shared_memory;
    return (profile){.cluster = {.nodes = nodes,
                                 .ranks = ranks,
                                 .domains = 1,
                                 .cores = ranks,
                                 .add = on_gpus ? PROFILE_GPU_RATE : 0,
                                 .numa = inside,
                                 .node = inside,
                                 .network = on_gpus ? rdma : tcp},
                     .on_gpus = on_gpus};
}

void profile_state_link(profile *p, double bytes_per_second, double seconds)
{
    cost_level *network = &p->cluster.network;
    if (bytes_per_second > 0) {
        network->bandwidth = bytes_per_second;
        network->shared = 0;
        /* A link that outruns a core's TCP is taken to have a card that does the work. */
        if (network->processor > 0 && network->processor < bytes_per_second) {
            network->overhead *= network->processor / bytes_per_second;
            network->processor = bytes_per_second;
        }
    }
    if (seconds > 0)
        network->latency = seconds;
}

bool profile_is_like(const profile *a, const profile *b)
{
    const double noise = 4;
    const cost_cluster *x = &a->cluster, *y = &b->cluster;
    return x->nodes == y->nodes && x->ranks == y->ranks &&
           x->network.bandwidth < noise * y->network.bandwidth &&
           y->network.bandwidth < noise * x->network.bandwidth;
}

void profile_resize(profile *p, int nodes, int ranks)
{
    cost_cluster *c = &p->cluster;
    c->nodes = nodes;
    c->cores = c->cores / c->ranks * ranks;
    c->ranks = ranks;
    c->domains = c->domains < ranks ? c->domains : ranks;
}

cost_cluster profile_cluster(const profile *p, bool on_gpus)
{
    if (on_gpus == p->on_gpus)
        return p->cluster;
    cost_cluster made = profile_typical(p->cluster.nodes, p->cluster.ranks, on_gpus).cluster;
    made.network = p->cluster.network;
    return made;
}
