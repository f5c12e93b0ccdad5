#include "src/comm/comm.h"

#include "src/config/time_limits.h"
#include "src/device/device.h"
#include "src/engine/threads.h"
#include "src/net/checked.h"
#include "src/tuner/limits.h"
#include "src/tuner/profile_share.h"

#include <stdlib.h>

/* Short of shared memory, a shallower pipeline is better than no hierarchy. */
static hvd_status share_memory(communicator *c, pipeline *team, bool *shared)
{
    const layout *nodes = &c->topology.layout;
    TRY_MPI(PMPI_Comm_split(c->comm, nodes->node, nodes->rank, &c->node));
    for (; team->depth > 0; team->depth /= 2) {
        TRY(shm_link_open(&c->shared, c->comm, c->node, *team, c->settings.shared_memory, shared));
        if (*shared)
            return HVD_OK;
    }
    if (nodes->rank == 0 && c->settings.shared_memory == SIZE_MAX)
        warning("/dev/shm is short on some node, so every rank acts as a node of its own, which "
                "is slower; make it larger, or set HVD_SHARED_MEMORY=off to hide this");
    return HVD_OK;
}

static hvd_status choose_pipeline(communicator *c, const profile *stated, pipeline *team,
                                  bool *shared)
{
    const layout *nodes = &c->topology.layout;
    int depth = tuner_depth(stated, &c->settings, nodes);
    TRY(fail_together(c->comm, depth ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory")));
    *team = pipeline_for(nodes, depth);
    if (nodes->fullest == 1)
        return HVD_OK;
    if (nodes->nodes > 1 || c->settings.selective)
        TRY(share_memory(c, team, shared));
    if (*shared)
        return HVD_OK;
    TRY(fail_together(c->comm, layout_make(&c->flat, nodes->rank, nodes->size, NULL)));
    *team = pipeline_for(&c->flat, depth);
    return HVD_OK;
}

static hvd_status make_host_space(communicator *c, const pipeline *team)
{
    c->host = host_space(c->settings.simd);
    c->host.node_memory = c->shared.segment.memory;
    space_set_sizes(&c->host, limits_sizes(&c->settings, team, false));
    size_t bytes = space_lay_out(&c->host, team, false, NULL, NULL).memory;
    if (bytes > 0 && !(c->host_scratch = aligned_alloc(64, bytes)))
        return FAIL(HVD_ERR_MEMORY, "out of memory for %zu bytes of scratch", bytes);
    space_lay_out(&c->host, team, false, c->host_scratch, NULL);
    int threads = topology_threads(&c->topology, c->settings.threads);
    threads_attach(&c->host, threads < team->depth ? threads : team->depth);
    c->statistics.scratch_bytes =
        sizeof *c + bytes + c->shared.segment.bytes / (size_t)team->layout->local_size;
    return HVD_OK;
}

static hvd_status furnish(communicator *c, const settings *agreed)
{
    if (agreed) {
        c->settings = *agreed;
        c->settings.values = NULL; /* the lender frees them */
    } else {
        TRY(settings_load(c->comm, &c->settings));
    }
    TRY(topology_discover(c->comm, c->settings.node_map, &c->topology));
    int rank = c->topology.layout.rank;
    int size = c->topology.layout.size;
    TRY(fail_together(c->comm, monitor_open(&c->monitor, c->comm, rank, size)));

    const communicator *parent = c->runtime->communicators == c ? NULL : c->runtime->communicators;
    profile stated;
    if (parent)
        stated = parent->tuner.stated;
    else
        TRY(profile_stated(c->comm, &c->settings, &stated));

    pipeline team;
    bool shared = false;
    TRY(choose_pipeline(c, &stated, &team, &shared));
    hvd_status status = tuner_open(&c->tuner, &stated, &c->settings, &c->topology.layout, &team);
    TRY(fail_together(c->comm, status == HVD_OK ? make_host_space(c, &team) : status));
    if (parent)
        tuner_learn(&c->tuner, &parent->tuner.known);
    c->host_link = shared ? &c->shared.link : NULL;
    engine_open(&c->engine, c->comm, team, &c->failure, &c->runtime->timeline);
    exchange *e = &c->coordinator.exchange;
    e->comm = c->comm;
    e->rank = rank;
    e->size = size;
    e->failure = &c->failure;
    return HVD_OK;
}

static void release_means(communicator *c)
{
    threads_detach(&c->host);
    names_free(&c->names);
    device_close(c->device);
    shm_link_close(&c->shared);
    layout_free(&c->flat);
    topology_free(&c->topology);
    settings_free(&c->settings);
    if (c->node != MPI_COMM_NULL)
        PMPI_Comm_free(&c->node);
    free(c->host_scratch);
    free(c->members);
}

static void release_rest(communicator *c)
{
    monitor_close(&c->monitor);
    PMPI_Comm_free(&c->comm);
    free(c);
}

hvd_status comm_open(MPI_Comm comm, communicator **out)
{
    return comm_open_with(comm, NULL, NULL, out);
}

hvd_status comm_open_with(MPI_Comm comm, const settings *agreed, runtime *shared,
                          communicator **out)
{
    MPI_Comm own = MPI_COMM_NULL;
    /* A duplicate would run the program's attribute callbacks. */
    TRY_MPI(PMPI_Comm_split(comm, 0, 0, &own));
    PMPI_Comm_set_errhandler(own, MPI_ERRORS_RETURN);

    communicator *c = calloc(1, sizeof *c);
    hvd_status status = fail_together(own, c ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory"));
    if (!c || status != HVD_OK) {
        free(c);
        PMPI_Comm_free(&own);
        return status;
    }
    c->comm = own;
    c->node = MPI_COMM_NULL;
    c->ordinal = HOST_MEMORY;
    c->runtime = shared ? shared : &c->own_runtime;
    runtime_open(&c->own_runtime, c);
    c->statistics = (hvd_statistics){
        .codec = "none", .algorithm = "none", .node_link = "none", .route = "host"};

    status = furnish(c, agreed);
    if (status == HVD_OK) {
        *out = c;
    } else {
        release_means(c);
        release_rest(c);
    }
    return status;
}

static hvd_status meet_servers(communicator *c, hvd_status opened, servers *found)
{
    if (!c)
        return servers_meet(found, opened, false, 0, &(engine_shape){0});
    pipeline team = c->engine.pipeline;
    engine_shape shape = {team.layout->nodes, team.slices, team.depth,
                          limits_sizes(&c->settings, &team, false)};
    TRY(servers_meet(found, HVD_OK, false, team.layout->node, &shape));
    TRY(fail_together(found->everyone, HVD_OK)); /* the servers take their memory */
    c->servers = *found;
    tuner_add_servers(&c->tuner, found->count);
    engine_open(&c->engine, found->everyone, team, &c->failure, &c->runtime->timeline);
    return HVD_OK;
}

hvd_status comm_open_among_servers(MPI_Comm comm, communicator **out)
{
    servers found;
    MPI_Comm workers = MPI_COMM_NULL;
    TRY(servers_muster(comm, false, &found, &workers));
    if (workers == MPI_COMM_NULL)
        return comm_open(comm, out);
    communicator *c = NULL;
    hvd_status opened = comm_open(workers, &c);
    PMPI_Comm_free(&workers);
    hvd_status status = meet_servers(c, opened, &found);
    if (status == HVD_OK) {
        *out = c;
        return HVD_OK;
    }
    servers_free(&found);
    if (c)
        comm_close(c);
    return status;
}

hvd_status comm_bind_device(communicator *c, int ordinal)
{
    if (c->ordinal != HOST_MEMORY && ordinal != c->ordinal)
        return REFUSE("the buffers are on GPU %d, but this rank has used GPU %d since hvd_init",
                      ordinal, c->ordinal);
    if (c->device)
        return HVD_OK;
    c->ordinal = ordinal;
    device_setup setup = {.ordinal = c->ordinal,
                          .exchange = &c->coordinator.exchange,
                          .node = c->node,
                          .settings = &c->settings,
                          .sizes = limits_sizes(&c->settings, &c->engine.pipeline, true),
                          .pipeline = &c->engine.pipeline,
                          .shared = &c->shared.segment,
                          .failure = &c->failure,
                          .statistics = &c->statistics};
    return device_create(&setup, &c->device);
}

int comm_nearest_gpu(communicator *c)
{
    gpu_list gpus;
    gpu_list_fill(&gpus);
    return topology_nearest_gpu(&c->runtime->communicators->topology, gpus.bus_ids, gpus.count);
}

hvd_status comm_leave(communicator *c)
{
    release_means(c);
    return monitor_start_draining(&c->monitor);
}

hvd_status comm_left(communicator *c, bool *freed)
{
    TRY(monitor_drained(&c->monitor, freed));
    if (*freed)
        release_rest(c);
    return HVD_OK;
}

static hvd_status dismiss_servers(communicator *c, time_limits limits)
{
    MPI_Request parted = MPI_REQUEST_NULL;
    TRY(servers_start_parting(&c->servers, &parted));
    watchdog w = watchdog_start("hvd_shutdown is waiting for a server or another rank", limits);
    TRY(watchdog_wait(&w, &parted));
    servers_free(&c->servers);
    return HVD_OK;
}

hvd_status comm_close(communicator *c)
{
    time_limits limits = time_limits_for_work(settings_time_limits(&c->settings));
    if (c->servers.count > 0)
        TRY(dismiss_servers(c, limits));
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
