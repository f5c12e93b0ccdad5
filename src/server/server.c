/* A server has the engine's channels, but no queue: a free channel waits for its next order. */
#include "src/base/float_mode.h"
#include "src/base/pause.h"
#include "src/config/settings.h"
#include "src/engine/engine.h"
#include "src/engine/servers.h"
#include "src/net/checked.h"
#include "src/topo/node_map.h"
#include "src/topo/topology.h"

#include <stdlib.h>
#include <string.h>

enum { FLOAT_SIZES = 3 }; /* 2, 4 and 8 bytes */

typedef struct post {
    server_order order;
    MPI_Request ordered;
    bool busy;
    pass pass;
} post;

struct server {
    servers all;
    settings settings;
    topology topology;
    layout
        as_worker; /* counts only the workers' nodes, as the engine does, but has its own place */
    space space;
    char *scratch, *zeros;
    work_account account;
    hvd_status failure;
    timeline *no_timeline;
    engine engine;
    post posts[MAX_CHANNELS];
};

/* ---- Setting up ---------------------------------------------------------------------------- */

/* A list of nodes is the workers'. */
static hvd_status look_around(server *s, MPI_Comm own_kind)
{
    TRY(settings_load(own_kind, &s->settings));
    const char *map = s->settings.node_map;
    return topology_discover(own_kind, map && strcmp(map, NODE_PER_RANK) == 0 ? map : NULL,
                             &s->topology);
}

/* Negative ones, since only those change no sum. */
static char *zeros_of(const server *s, size_t size)
{
    return s->zeros + size / 4 * s->space.piece_bytes;
}

static hvd_status furnish(server *s, const engine_shape *shape)
{
    s->as_worker = s->all.nodes;
    s->as_worker.nodes = shape->nodes;
    pipeline team = {&s->as_worker, shape->slices, shape->depth};
    engine_open(&s->engine, s->all.everyone, team, &s->failure, &s->no_timeline);
    s->space = host_space(s->settings.simd);
    space_set_sizes(&s->space, shape->sizes);
    s->scratch = aligned_alloc(64, space_lay_out(&s->space, &team, false, NULL, NULL).memory);
    s->zeros = calloc(FLOAT_SIZES, s->space.piece_bytes);
    if (!s->scratch || !s->zeros)
        return FAIL(HVD_ERR_MEMORY, "no memory for a server's scratch");
    space_lay_out(&s->space, &team, false, s->scratch, NULL);
    for (size_t size = 2; size <= 8; size *= 2)
        for (size_t sign = size - 1; sign < s->space.piece_bytes; sign += size)
            zeros_of(s, size)[sign] = (char)0x80;
    return HVD_OK;
}

static hvd_status set_up(server *s, MPI_Comm own_kind)
{
    engine_shape shape = {0};
    hvd_status status = look_around(s, own_kind);
    TRY(servers_meet(&s->all, status, true, s->topology.layout.node, &shape));
    return fail_together(s->all.everyone, furnish(s, &shape));
}

/* ---- Serving ------------------------------------------------------------------------------- */

static void await_order(server *s, int number)
{
    const mailbox *box = &s->engine.channels[number].mailbox;
    post *p = &s->posts[number];
    int from = layout_leader(&s->all.nodes, 0, number % s->engine.pipeline.slices);
    p->busy = false;
    latch_error(&s->failure, mpi_checked(PMPI_Irecv(&p->order, sizeof p->order, MPI_BYTE, from,
                                                    box->tag, box->comm, &p->ordered)));
}

static void obey(server *s, int number)
{
    post *p = &s->posts[number];
    p->pass = (pass){.account = &s->account,
                     .schedule = &schedule_direct,
                     .with_servers = &s->all.nodes,
                     .service = {s->as_worker.nodes, s->all.count},
                     .space = &s->space,
                     .stages = ALL_STAGES,
                     .slices = s->engine.pipeline.slices,
                     .parts = s->all.nodes.nodes};
    order_read(&p->order, &p->pass);
    p->pass.at_server.zeros = zeros_of(s, element_size(p->order.type));
    /* A codec's result is only sent, and never decoded. */
    p->pass.at_server.result = p->pass.format.codec ? NULL : s->space.channels[number].gathered;
    p->busy = true;
    channel_start(&s->engine.channels[number], &(const pass *){&p->pass}, 1, 0, 0);
}

static bool has_completed(server *s, MPI_Request *request)
{
    int done = 0;
    return !latch_error(&s->failure, mpi_checked(PMPI_Test(request, &done, MPI_STATUS_IGNORE))) &&
           done;
}

static bool advance(server *s, int number)
{
    post *p = &s->posts[number];
    if (!p->busy) {
        if (has_completed(s, &p->ordered))
            obey(s, number);
        return p->busy;
    }
    progress made = channel_progress(&s->engine.channels[number]);
    if (made == DONE)
        await_order(s, number);
    return made != BLOCKED;
}

#define EACH_POST(number, s)                                                              \
    for (int number = 0; (number) < pipeline_channels(&(s)->engine.pipeline); (number)++) \
        if (pipeline_leads(&(s)->engine.pipeline, number))

static hvd_status serve(server *s)
{
    MPI_Request parted = MPI_REQUEST_NULL;
    TRY(servers_start_parting(&s->all, &parted));
    EACH_POST (number, s)
        await_order(s, number);

    for (double idle_since = seconds_now(); s->failure == HVD_OK;) {
        bool moved = engine_poll(&s->engine), busy = false;
        EACH_POST (number, s) {
            moved |= advance(s, number);
            busy |= s->posts[number].busy;
        }
        if (!busy && has_completed(s, &parted))
            break;
        if (moved)
            idle_since = seconds_now();
        else
            pause_a_moment(seconds_now() - idle_since, s->topology.crowded, false);
    }
    TRY(s->failure);
    EACH_POST (number, s) {
        TRY_MPI(PMPI_Cancel(&s->posts[number].ordered));
        TRY_MPI(PMPI_Wait(&s->posts[number].ordered, MPI_STATUS_IGNORE));
    }
    hvd_status ending = (hvd_status)s->all.ending;
    if (ending == HVD_OK)
        return HVD_OK;
    return FAIL(ending, "the workers could not start%s",
                ending == HVD_ERR_MEMORY ? ", for lack of memory" : "");
}

static void release(server *s)
{
    free(s->scratch);
    free(s->zeros);
    topology_free(&s->topology);
    settings_free(&s->settings);
    servers_free(&s->all);
    free(s);
}

hvd_status server_open(MPI_Comm comm, server **out)
{
    servers all;
    MPI_Comm own_kind = MPI_COMM_NULL;
    TRY(servers_muster(comm, true, &all, &own_kind));
    server *s = calloc(1, sizeof *s);
    hvd_status status = fail_together(own_kind, s ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory"));
    if (!s || status != HVD_OK) {
        status = servers_meet(&all, status, true, 0, &(engine_shape){0});
        PMPI_Comm_free(&own_kind);
        servers_free(&all);
        free(s);
        return status;
    }
    s->all = all;
    status = set_up(s, own_kind);
    PMPI_Comm_free(&own_kind);
    if (status == HVD_OK)
        *out = s;
    else
        release(s);
    return status;
}

hvd_status server_run(server *s)
{
    float_mode callers = float_mode_enter();
    hvd_status status = serve(s);
    float_mode_leave(callers);
    if (status != HVD_ERR_TRANSPORT) /* or MPI may still hold its buffers */
        release(s);
    return status;
}
