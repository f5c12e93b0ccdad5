/* What HVD_LOG prints. `info` says what was detected, on rank 0 for the job and on each rank for
 * itself. `debug` adds two lines for each call, which say what was chosen for it and why. */
#include "src/comm/internal.h"
#include "src/config/values.h"
#include "src/net/library.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

static bool logs(const communicator *c, log_level level)
{
    return c->settings.log >= level;
}

/* One write, so that the lines of different ranks do not mix. */
__attribute__((format(printf, 3, 4))) static void say(const communicator *c, log_level level,
                                                      const char *format, ...)
{
    char text[2 * ERROR_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "halved: %s: rank %d: %s\n", level == LOG_INFO ? "info" : "debug",
            c->runtime->communicators->topology.layout.rank, text);
}

/* ---- info ---------------------------------------------------------------------------------- */

static const char *why_no_shared_memory(const communicator *c)
{
    const layout *l = &c->topology.layout;
    if (l->fullest == 1)
        return "each node has one rank";
    if (l->nodes == 1 && !c->settings.selective)
        return "HVD_SELECTIVE is off, so each rank acts as a node";
    return "there is too little, so each rank acts as a node";
}

static void log_job(const communicator *c)
{
    char mpi[NET_TEXT];
    net_version(mpi);
    say(c, LOG_INFO, "Halved %s; %s, %s a progress thread; GPU support: %s", HVD_VERSION, mpi,
        c->runtime->mpi_thread_safe ? "which allows" : "started without support for",
        device_support());
    for (int index = 0; c->settings.values && index < SETTINGS; index++) {
        const setting_value *value = &c->settings.values[index];
        if (value->rank != BY_DEFAULT)
            say(c, LOG_INFO, "%s=%s, from rank %d", setting_table[index].name, value->canonical,
                value->rank);
    }
}

static void log_link(const communicator *c, const char *origin)
{
    const cost_level *link = &tuner_known_profile(&c->tuner)->cluster.network;
    say(c, LOG_INFO, "the link between nodes, as %s: %.0f Mbit/s, %.0f us", origin,
        link->bandwidth * 8e-6, link->latency * 1e6);
}

void log_opened(const communicator *c)
{
    if (!logs(c, LOG_INFO))
        return;
    const layout *l = &c->topology.layout;
    const pipeline *pipe = &c->transports.pipeline;
    bool is_set = c->runtime->communicators != c;
    if (l->rank == 0 && !is_set)
        log_job(c);
    if (l->rank == 0) {
        const char *none = c->transports.host_link ? NULL : why_no_shared_memory(c);
        say(c, LOG_INFO, "%s of %d ranks on %d nodes; %d slices, depth %d; %s%s",
            is_set ? "a process set" : "a communicator", l->size, l->nodes, pipe->slices,
            pipe->depth, none ? "no shared memory: " : "shared memory within a node",
            none ? none : "");
    }
    if (is_set)
        return;
    if (l->rank == 0 && l->nodes > 1 && !tuner_wants_measurement(&c->tuner))
        log_link(c, comm_link_origin(c));
    char host[NET_TEXT];
    net_host_name(host);
    say(c, LOG_INFO, "host %s, node %d, local rank %d of %d; %s kernels%s", host, l->node,
        l->local_rank, l->local_size, lane_set_name(c->settings.simd),
        c->topology.crowded ? "; this machine's ranks outnumber their CPUs" : "");
}

void log_measured(const communicator *c)
{
    if (logs(c, LOG_INFO) && c->topology.layout.rank == 0)
        log_link(c, comm_link_origin(c));
}

void log_link_changed(const communicator *c)
{
    if (logs(c, LOG_INFO) && c->topology.layout.rank == 0)
        log_link(c, "the calls now find it");
}

static const char *usage(bool is_used)
{
    return is_used ? "in use" : "not in use";
}

void log_gpu_opened(const communicator *c)
{
    const gpu *g = &c->transports.gpu;
    const double *seconds = g->ready.route_seconds;
    if (!logs(c, LOG_INFO))
        return;
    say(c, LOG_INFO,
        "GPU %d, with %zu MiB of scratch; CUDA IPC is %s; NCCL is %s; CUDA-aware MPI is %s",
        g->ordinal, (size_t)(c->statistics.device_bytes >> 20), usage(g->ready.cuda_ipc),
        usage(g->nccl != NULL), usage(g->ready.cuda_aware_mpi));
    if (seconds[ROUTE_STAGED] > 0 && c->topology.layout.rank == 0)
        say(c, LOG_INFO, "in a trial, CUDA-aware MPI took %.2g times as long as staging",
            seconds[ROUTE_CUDA_AWARE] / seconds[ROUTE_STAGED]);
}

/* ---- debug --------------------------------------------------------------------------------- */

enum { TITLE = 160 };

static void title_of(const task *t, char title[TITLE])
{
    const request *r = &t->op.request;
    int used = snprintf(title, TITLE, *r->name ? "%s \"%.80s\"" : "%s%s", call_kind_name(r->kind),
                        r->name);
    if (t->comm->set)
        snprintf(title + used, TITLE - (size_t)used, " in process set %d", t->comm->set);
}

void log_taken(const task *t)
{
    if (!logs(t->comm, LOG_DEBUG))
        return;
    const request *r = &t->op.request;
    char title[TITLE];
    title_of(t, title);
    if (r->refused != HVD_OK || !operation_moves_data(&t->op))
        say(t->comm, LOG_DEBUG, "%s begins", title);
    else
        say(t->comm, LOG_DEBUG, "%s begins: %zu of %s in %s memory, codec %s", title, r->count,
            element_name(r->type), r->device == HOST_MEMORY ? "host" : "GPU", r->codec.name);
}

void log_finished(const task *t)
{
    const communicator *c = t->comm;
    if (!logs(c, LOG_DEBUG))
        return;
    char title[TITLE];
    title_of(t, title);
    double microseconds = (seconds_now() - t->submitted) * 1e6;
    const hvd_statistics *s = &c->statistics; /* which has this call's plan by now */
    if (t->status != HVD_OK)
        say(c, LOG_DEBUG, "%s has failed: %s", title, t->op.why);
    else if (!operation_moves_data(&t->op))
        say(c, LOG_DEBUG, "%s took %.0f us", title, microseconds);
    else
        say(c, LOG_DEBUG,
            "%s took %.0f us (%.0f predicted): codec %s%s%s%s, algorithm %s, node link %s, "
            "route %s, %" PRIu64 " bytes sent",
            title, microseconds, s->predicted_seconds * 1e6, s->codec,
            s->bypassed ? " (bypassed: " : "", s->bypassed ? s->bypassed : "",
            s->bypassed ? ")" : "", s->algorithm, s->node_link, s->route,
            t->op.call.counters.wire_bytes);
}
