/* Opening and closing a communicator. */
#include "src/comm/internal.h"
#include "src/net/bootstrap.h"
#include "src/tuner/limits.h"
#include "src/tuner/profile_share.h"

#include <stdlib.h>

const services *comm_services(const communicator *c)
{
    return &c->services;
}

hvd_status comm_failure(const communicator *c)
{
    return c->failure.status;
}

hvd_status comm_check_usable(const communicator *c)
{
    if (has_failed(c))
        return FAIL(HVD_ERR_STATE, "an earlier call failed for good: %s", c->failure.text);
    return HVD_OK;
}

net_comm comm_net(const communicator *c)
{
    return c->net;
}

bool comm_has_measured(const communicator *c)
{
    return c->runtime->communicators->has_measured;
}

const char *comm_link_origin(const communicator *c)
{
    bool is_stated = c->settings.profile || c->settings.link.bytes_per_second > 0;
    return comm_has_measured(c) ? "measured" : is_stated ? "stated" : "assumed";
}

uint64_t comm_call_number(const communicator *c)
{
    return c->calls.blocking_count;
}

void comm_set_call_number(communicator *c, uint64_t number)
{
    c->calls.blocking_count = number;
}

/* A process set asks the default communicator, which knows all the ranks of this machine. */
int nearest_gpu(communicator *c)
{
    gpu_list gpus;
    gpu_list_fill(&gpus);
    return topology_nearest_gpu(&c->runtime->communicators->topology, gpus.bus_ids, gpus.count);
}

int comm_nearest_gpu(communicator *c)
{
    runtime_enter(c->runtime);
    int ordinal = nearest_gpu(c);
    runtime_leave(c->runtime);
    return ordinal;
}

int comm_numa_domain(communicator *c)
{
    return topology_numa_domain(&c->topology);
}

void comm_count_memory(communicator *c)
{
    c->statistics.scratch_bytes = sizeof *c + transports_host_bytes(&c->transports);
    const gpu *g = &c->transports.gpu;
    c->statistics.device_bytes = g->workspace.memory_bytes + g->slots.own_bytes;
}

/* ---- Opening ------------------------------------------------------------------------------- */

static hvd_status open_tuner_and_buffers(communicator *c, const profile *stated)
{
    const settings *s = &c->settings;
    const pipeline *pipe = &c->transports.pipeline;
    TRY(tuner_open(&c->tuner, stated, s, &c->topology.layout, pipe));
    buffer_sizes sizes[] = {limits_sizes(s, pipe, false), limits_sizes(s, pipe, true)};
    return transports_allocate(&c->transports, s, sizes, topology_threads(&c->topology, s->threads),
                               &c->failure.status);
}

static void open_engine(communicator *c, net_comm peers)
{
    engine_open(&c->engine, peers, c->transports.pipeline, &c->failure.status,
                &c->runtime->timeline);
}

/* From the bottom up. Each step fails on all ranks or none. */
static hvd_status open_parts(communicator *c, const communicator *parent, const settings *agreed)
{
    net_comm net = comm_net(c);
    if (agreed) {
        c->settings = *agreed;
        c->settings.values = NULL; /* their owner frees them */
    } else {
        TRY(settings_load(net, &c->settings));
    }
    TRY(topology_discover(net, c->settings.node_map, &c->topology));
    TRY(fail_together(net, monitor_open(&c->monitor, net)));

    profile stated;
    if (parent)
        stated = *tuner_stated_profile(&parent->tuner);
    else
        TRY(profile_stated(net, &c->settings, &stated));
    int depth = tuner_depth(&stated, &c->settings, &c->topology.layout);
    TRY(fail_together(net, depth ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory")));
    TRY(transports_connect(&c->transports, net, &c->topology.layout, &c->settings, depth));
    TRY(fail_together(net, open_tuner_and_buffers(c, &stated)));
    if (parent)
        tuner_learn(&c->tuner, tuner_learnt_profile(&parent->tuner));

    open_engine(c, net);
    exchange_open(&c->exchange, net, shm_link_outboxes(&c->transports.shm), &c->failure.status);
    negotiator_open(&c->negotiator, &c->exchange, c->settings.simd);
    c->services = (services){&c->settings,   &c->topology.layout, &c->transports.pipeline,
                             &c->tuner,      &c->transports,      &c->names,
                             &c->statistics, &c->failure.status};
    c->statistics = (hvd_statistics){
        .codec = "none", .algorithm = "none", .node_link = "none", .route = "host"};
    comm_count_memory(c);
    log_opened(c);
    return HVD_OK;
}

static void close_parts(communicator *c)
{
    names_free(&c->names);
    transports_disconnect(&c->transports);
    topology_free(&c->topology);
    settings_free(&c->settings);
    free(c->members);
}

static void free_the_rest(communicator *c)
{
    transports_close(&c->transports);
    monitor_close(&c->monitor);
    net_free(&c->net);
    free(c);
}

hvd_status comm_open_within(communicator *parent, net_comm ranks, const settings *agreed,
                            communicator **out)
{
    net_comm net;
    TRY(net_private_copy(ranks, 0, &net));
    communicator *c = calloc(1, sizeof *c);
    hvd_status status = fail_together(net, c ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory"));
    if (!c || status != HVD_OK) {
        free(c);
        net_free(&net);
        return status;
    }
    c->net = net;
    c->runtime = parent ? parent->runtime : &c->own_runtime;
    runtime_open(&c->own_runtime, c);
    status = open_parts(c, parent, agreed);
    if (status == HVD_OK) {
        *out = c;
    } else {
        close_parts(c);
        free_the_rest(c);
    }
    return status;
}

hvd_status comm_open(net_comm ranks, const settings *agreed, communicator **out)
{
    return comm_open_within(NULL, ranks, agreed, out);
}

/* `c` is NULL if it could not be `opened`, which the servers must hear too. */
static hvd_status connect_servers(communicator *c, hvd_status opened, servers *found)
{
    if (!c)
        return servers_connect(found, opened, false, 0, &(engine_shape){0});
    const pipeline *pipe = &c->transports.pipeline;
    engine_shape shape = {pipe->layout->nodes, pipe->slices, pipe->depth, c->transports.host.sizes};
    TRY(servers_connect(found, HVD_OK, false, pipe->layout->node, &shape));
    TRY(fail_together(found->everyone, HVD_OK)); /* the servers take their memory */
    c->transports.servers = *found;
    tuner_add_servers(&c->tuner, found->count);
    open_engine(c, found->everyone);
    return HVD_OK;
}

hvd_status comm_open_among_servers(net_comm ranks, communicator **out)
{
    servers found;
    net_comm workers;
    TRY(servers_split(ranks, false, &found, &workers));
    if (workers.size == 0)
        return comm_open(ranks, NULL, out);

    communicator *c = NULL;
    hvd_status opened = comm_open(workers, NULL, &c);
    net_free(&workers);
    hvd_status status = connect_servers(c, opened, &found);
    if (status == HVD_OK) {
        *out = c;
        return HVD_OK;
    }
    servers_free(&found);
    if (c)
        comm_close(c);
    return status;
}

/* ---- Closing ------------------------------------------------------------------------------- */

hvd_status comm_leave(communicator *c)
{
    close_parts(c);
    return monitor_start_draining(&c->monitor);
}

hvd_status comm_left(communicator *c, bool *freed)
{
    TRY(monitor_drained(&c->monitor, freed));
    if (*freed)
        free_the_rest(c);
    return HVD_OK;
}

static hvd_status shut_servers_down(servers *all, time_limits limits)
{
    net_request done = {0};
    TRY(servers_start_shutdown(all, &done));
    watchdog w = watchdog_start("hvd_shutdown is waiting for a server or another rank", limits);
    TRY(watchdog_wait(&w, &done));
    servers_free(all);
    return HVD_OK;
}

hvd_status comm_close(communicator *c)
{
    time_limits limits = limits_for_work(c);
    if (c->transports.servers.count > 0)
        TRY(shut_servers_down(&c->transports.servers, limits));
    watchdog w = watchdog_start(
        c->members ? "the end of a process set is waiting for a rank that does not answer"
                   : "hvd_shutdown is waiting for a rank that has called it, but does not answer",
        limits);
    TRY(comm_leave(c));
    for (;;) {
        bool freed = false;
        TRY(comm_left(c, &freed));
        if (freed)
            return HVD_OK;
        TRY(watchdog_pause(&w));
    }
}
