/* A server has the engine's channels, but no queue: a free channel waits for its next order. */
#include "src/server/server.h"

#include "src/base/float_mode.h"
#include "src/base/node_list.h"
#include "src/base/pause.h"
#include "src/config/settings.h"
#include "src/engine/engine.h"
#include "src/engine/servers.h"
#include "src/net/bootstrap.h"
#include "src/net/tags.h"
#include "src/topo/topology.h"

#include <stdlib.h>
#include <string.h>

enum { FLOAT_SIZES = 3 }; /* 2, 4 and 8 bytes */

/* What one channel is doing. */
typedef struct assignment {
    server_order order;
    net_request receive; /* of the next order */
    bool busy;
    pass pass;
} assignment;

typedef struct server {
    servers all;
    settings settings;
    topology topology;
    layout as_worker; /* it has this rank's place, but as the engine expects, the workers' nodes */
    workspace workspace;
    char *zeros;
    counters counters;
    hvd_status failure;
    timeline *no_timeline;
    engine engine;
    assignment assignments[MAX_CHANNELS];
} server;

/* ---- Setting up ---------------------------------------------------------------------------- */

/* If HVD_NODE_MAP is a list, it lists the workers, and so does not apply here. */
static hvd_status discover(server *s, net_comm own_kind)
{
    TRY(settings_load(own_kind, &s->settings));
    const char *map = s->settings.node_map;
    return topology_discover(own_kind, map && strcmp(map, NODE_PER_RANK) == 0 ? map : NULL,
                             &s->topology);
}

/* These are negative zeros, since only those change no sum. */
static char *zeros_of(const server *s, size_t size)
{
    return s->zeros + size / 4 * s->workspace.sizes.piece_bytes;
}

static hvd_status allocate(server *s, const engine_shape *shape)
{
    s->as_worker = s->all.nodes;
    s->as_worker.nodes = shape->nodes;
    pipeline pipe = {&s->as_worker, shape->slices, shape->depth};
    engine_open(&s->engine, s->all.everyone, pipe, &s->failure, &s->no_timeline);
    TRY(workspace_open_on_host(&s->workspace, &pipe, shape->sizes, s->settings.simd, 1));
    if (!(s->zeros = calloc(FLOAT_SIZES, shape->sizes.piece_bytes)))
        return FAIL(HVD_ERR_MEMORY, "no memory for a server's scratch");
    for (size_t size = 2; size <= 8; size *= 2)
        for (size_t sign = size - 1; sign < shape->sizes.piece_bytes; sign += size)
            zeros_of(s, size)[sign] = (char)0x80;
    return HVD_OK;
}

static hvd_status set_up(server *s, net_comm own_kind)
{
    engine_shape shape = {0};
    hvd_status status = discover(s, own_kind);
    TRY(servers_connect(&s->all, status, true, s->topology.layout.node, &shape));
    return fail_together(s->all.everyone, allocate(s, &shape));
}

static void release(server *s)
{
    workspace_close_on_host(&s->workspace);
    free(s->zeros);
    topology_free(&s->topology);
    settings_free(&s->settings);
    servers_free(&s->all);
    free(s);
}

hvd_status server_open(net_comm ranks, void **out)
{
    servers all;
    net_comm own_kind;
    TRY(servers_split(ranks, true, &all, &own_kind));
    server *s = calloc(1, sizeof *s);
    hvd_status status = fail_together(own_kind, s ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory"));
    if (!s || status != HVD_OK) {
        status = servers_connect(&all, status, true, 0, &(engine_shape){0});
        net_free(&own_kind);
        servers_free(&all);
        free(s);
        return status;
    }
    s->all = all;
    status = set_up(s, own_kind);
    net_free(&own_kind);
    if (status == HVD_OK)
        *out = s;
    else
        release(s);
    return status;
}

/* ---- Serving ------------------------------------------------------------------------------- */

static void await_order(server *s, int number)
{
    assignment *a = &s->assignments[number];
    int from = layout_leader(&s->all.nodes, 0, number % s->engine.pipeline.slices);
    a->busy = false;
    latch_error(&s->failure, net_irecv(s->all.everyone, &a->order, sizeof a->order, from,
                                       TAG_FIRST_CHANNEL + number, &a->receive));
}

static void start_fragment(server *s, int number)
{
    assignment *a = &s->assignments[number];
    pass *p = &a->pass;
    *p = (pass){.route = {.schedule = &schedule_direct, .workspace = &s->workspace},
                .serving = {.nodes = &s->all.nodes,
                            .counts = {s->as_worker.nodes, s->all.count},
                            .zeros = zeros_of(s, element_size(a->order.type))},
                .shape = {.slices = s->engine.pipeline.slices, .parts = s->all.nodes.nodes},
                .counters = &s->counters,
                .phases_run = WITH_ALL};
    order_read(&a->order, p);
    /* A codec's result is only sent, and never decoded. */
    p->serving.result = p->coding.format.codec ? NULL : s->workspace.channels[number].node_sum;
    a->busy = true;
    channel_start(&s->engine.channels[number], &(const pass *){p}, 1, 0, 0);
}

static bool advance(server *s, int number)
{
    assignment *a = &s->assignments[number];
    if (!a->busy) {
        if (net_has_completed(&a->receive, &s->failure))
            start_fragment(s, number);
        return a->busy;
    }
    progress made = channel_progress(&s->engine.channels[number]);
    if (made == DONE)
        await_order(s, number);
    return made != BLOCKED;
}

#define EACH_LED_CHANNEL(number, s)                                                       \
    for (int number = 0; (number) < pipeline_channels(&(s)->engine.pipeline); (number)++) \
        if (pipeline_leads(&(s)->engine.pipeline, number))

static hvd_status serve(server *s)
{
    net_request shutdown;
    TRY(servers_start_shutdown(&s->all, &shutdown));
    EACH_LED_CHANNEL (number, s)
        await_order(s, number);
    for (double idle_since = seconds_now(); s->failure == HVD_OK;) {
        bool moved = engine_poll(&s->engine), busy = false;
        EACH_LED_CHANNEL (number, s) {
            moved |= advance(s, number);
            busy |= s->assignments[number].busy;
        }
        if (!busy && net_has_completed(&shutdown, &s->failure))
            break;
        if (moved)
            idle_since = seconds_now();
        else
            pause_a_moment(seconds_now() - idle_since, s->topology.crowded, false);
    }
    TRY(s->failure);
    EACH_LED_CHANNEL (number, s)
        TRY(net_cancel(&s->assignments[number].receive));
    hvd_status ending = (hvd_status)s->all.ending;
    if (ending == HVD_OK)
        return HVD_OK;
    return FAIL(ending, "the workers could not start%s",
                ending == HVD_ERR_MEMORY ? ", for lack of memory" : "");
}

hvd_status server_run(void *opened)
{
    float_mode callers = float_mode_enter();
    hvd_status status = serve(opened);
    float_mode_leave(callers);
    if (status != HVD_ERR_TRANSPORT) /* after which MPI may still hold its buffers */
        release(opened);
    return status;
}
