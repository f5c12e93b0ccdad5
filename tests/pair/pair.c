#include "tests/pair/pair.h"

#include <assert.h>
#include <string.h>

const char *const pair_codecs[] = {"q1",
                                   "q2.5,feedback=1",
                                   "q4",
                                   "q8",
                                   "q-trellis:1.5",
                                   "q-trellis:7,feedback=1",
                                   "q:nmse=1e-5",
                                   "q:nmse=0.1,feedback=1",
                                   "bf16",
                                   "fp16",
                                   "lossless",
                                   "abs:1e-3",
                                   "fp32",
                                   "onebit",
                                   "tbq:0.25",
                                   "terngrad:2",
                                   "minmax:3",
                                   "minmax:13,stochastic=1",
                                   "dithering:1000,norm=l2",
                                   "dithering:9,levels=natural",
                                   "topk:0.02",
                                   "topk:0.5,merge=union",
                                   "graddrop:0.1",
                                   "dgc:0.05",
                                   "randomk:0.3",
                                   "qsgd-mn:4",
                                   "qsgd-mn-ts:2/6/12,feedback=1",
                                   "grandk-mn:100",
                                   "grandk-mn-ts:100",
                                   "powersgd:2",
                                   NULL};

typedef struct node {
    codec_call rounds; /* first, so that `launch` finds the rest */
    codec_round round;
    const pair_call *of;
} node;

#define RUN(call, builds, job) kernel_run_on_host((any_kernel *const *)(builds), (call)->lanes, job)

static void launch(const codec_call *rounds, any_kernel *const builds[LANE_SETS], const void *job)
{
    RUN(((const node *)rounds)->of, builds, job);
}

static void show(const pair_call *call, void *bytes, size_t count, bool is_message)
{
    if (call->watch)
        call->watch(call->argument, bytes, count, is_message);
}

static void *widened(const pair_call *call, int rank, element wide, size_t room, double grid)
{
    exact_job job =
        exact_job_for(call->count, HVD_SUM, wide, pair_allocate(room * element_size(wide)));
    job.first = (operand){call->inputs[rank], call->type, 1};
    job.grid = grid;
    RUN(call, exact_kernels, &job);
    return job.output;
}

static void run_packer(const pair_call *call)
{
    const codec_extras *extras = call->choice.codec->extras;
    double grid = extras->tolerance ? 0x1p-10 : 0;
    hvd_type type = grid ? HVD_FLOAT64 : call->type;
    size_t count = call->count - 3; /* with a partial block */
    size_t raw = count * element_size(type), room = raw + packed_header_bytes(count);
    void *on_grid = grid ? widened(call, 0, type, call->count, grid) : NULL;
    packing_job job = {
        false, type, count, grid, grid ? on_grid : (void *)call->inputs[0], pair_allocate(room)};
    RUN(call, extras->packers, &job);
    show(call, job.packed, room, true);
    job.unpacks = true;
    job.values = pair_allocate(raw);
    RUN(call, extras->packers, &job);
    show(call, job.values, raw, false);
    pair_free(job.values);
    pair_free(job.packed);
    pair_free(on_grid);
}

static void reduce_exactly(const node nodes[2])
{
    const codec_round *r = &nodes[0].round;
    exact_job job = exact_job_for(r->count, r->op, element_wide(r->type, r->op), r->data);
    job.first = (operand){r->data, r->type, 1};
    job.last = (operand){nodes[1].round.data, r->type, 1};
    job.output_kind = r->type;
    RUN(nodes->of, exact_kernels, &job);
    memcpy(nodes[1].round.data, r->data, r->count * element_size(r->type));
}

static codec_job job_for(const node *n, const codec_format *format, span piece)
{
    const codec_round *r = &n->round;
    codec_job job = codec_job_for(format, piece.count, r->type);
    job.first_block = piece.first / BLOCK;
    job.shared = r->shared;
    job.scale = r->scale;
    job.risk = (overflow_risk)(r->count / BLOCK % 3);
    job.feedback = format->parameters.feedback || extras_of(format->codec)->varies;
    job.own_type = n->rounds.wide;
    job.own = (char *)r->data + piece.first * element_size(job.own_type);
    job.output = (char *)r->output + piece.first * element_size(r->type);
    return job;
}

/* Node 0 sends its part, node 1 adds its own and sends the result, and node 0 decodes that. */
static void reduce_piece(const node nodes[2], const codec_format *format, span piece)
{
    const pair_call *call = nodes->of;
    void *sum = pair_allocate(piece.count * sizeof(float) + sizeof(int32_t));
    encoding sent[2];
    for (int rank = 0; rank < 2; rank++) {
        size_t bytes = codec_bytes(format, piece.count, rank + 1);
        codec_job job = job_for(&nodes[rank], format, piece);
        job.own_seed = 7 + (uint32_t)rank;
        job.sum = sum;
        job.outgoing = sent[rank] =
            codec_encoding(format, pair_allocate(bytes), job.own_seed, rank + 1);
        if (rank == 0)
            job.output = NULL;
        else
            job.incoming = sent[0];
        RUN(call, format->codec->kernels, &job);
        /* Past its stated end, a message whose size varies holds scratch. */
        uint8_t *message = sent[rank].data;
        if (extras_of(format->codec)->varies) {
            size_t used = GROUP_PREFIX + *(uint32_t *)(message + GROUP_PREFIX);
            memset(message + used, 0, bytes - used);
        }
        show(call, message, bytes, true);
    }
    codec_job relay = job_for(&nodes[0], format, piece);
    relay.own = NULL;
    relay.feedback = false;
    relay.incoming = sent[1];
    RUN(call, format->codec->kernels, &relay);
    pair_free(sent[0].data);
    pair_free(sent[1].data);
    pair_free(sum);
}

static void reduce_coded(const node nodes[2])
{
    codec_format format = codec_format_for(&nodes->of->choice, 2);
    if (nodes->round.type == HVD_FLOAT64)
        format = codec_format_for_doubles(format);
    assert(format.codec);
    size_t group = format.group_blocks * BLOCK, count = nodes->round.count;
    for (size_t first = 0; first < count; first += group)
        reduce_piece(nodes, &format, (span){first, count - first < group ? count - first : group});
}

static node open_node(const pair_call *call, int rank)
{
    node n = {.of = call,
              .rounds = {.parameters = call->choice.parameters,
                         .cut = {call->count, 1, 0, 1},
                         .rows = call->count / BLOCK,
                         .nodes = 2,
                         .type = call->type,
                         .wide = (hvd_type)element_wide(call->type, HVD_SUM),
                         .scale = 0.5,
                         .launch = launch}};
    const codec_rounds *rounds = extras_of(call->choice.codec)->rounds;
    codec_memory memory = rounds ? rounds->memory(&n.rounds) : (codec_memory){0};
    n.rounds.work = pair_allocate(memory.work);
    n.rounds.kept = pair_allocate(memory.kept);
    n.rounds.output = pair_allocate(call->count * element_size(call->type));
    n.rounds.residual = widened(call, rank, n.rounds.wide, slices_held(n.rounds.cut), 0);
    return n;
}

static void close_node(const node *n)
{
    const codec_call *r = &n->rounds;
    show(n->of, r->output, r->cut.count * element_size(r->type), false);
    if (r->parameters.feedback)
        show(n->of, r->residual, r->cut.count * element_size(r->wide), false);
    pair_free(r->work);
    pair_free(r->kept);
    pair_free(r->output);
    pair_free(r->residual);
}

static bool next_round(node *n, int index)
{
    const codec_rounds *rounds = extras_of(n->of->choice.codec)->rounds;
    if (rounds)
        return rounds->round(&n->rounds, index, &n->round);
    n->round = round_of_data(&n->rounds, NULL);
    return index == 0;
}

static void run_round(node nodes[2])
{
    switch (nodes->round.kind) {
    case ROUND_EXACT: reduce_exactly(nodes); break;
    case ROUND_CODED: reduce_coded(nodes); break;
    case ROUND_UNCODED: break; /* no kernel of the codec's has a part in it */
    case ROUND_REPORT:
        nodes[0].rounds.report = nodes[1].rounds.report = *(codec_report *)nodes->round.data;
        show(nodes->of, &nodes->rounds.report.nmse, sizeof(double), false);
        break;
    }
}

void pair_run(const pair_call *call)
{
    if (codec_packs(call->choice.codec)) {
        run_packer(call);
        return;
    }
    node nodes[] = {open_node(call, 0), open_node(call, 1)};
    const codec_rounds *rounds = extras_of(call->choice.codec)->rounds;
    /* A call too small to be worth q:nmse's check still exercises its kernels. */
    bool goes_on = extras_of(call->choice.codec)->varies ||
                   !(rounds && rounds->declines && rounds->declines(&nodes[0].rounds));
    for (int index = 0; goes_on; index++) {
        next_round(&nodes[0], index);
        goes_on = next_round(&nodes[1], index);
        if (goes_on)
            run_round(nodes);
    }
    close_node(&nodes[0]);
    close_node(&nodes[1]);
}
