#include "src/ops/transfer.h"

#include "src/base/hash.h"
#include "src/device/device.h"
#include "src/ops/allreduce.h"
#include "src/ops/plan.h"

#include <stdlib.h>
#include <string.h>

struct seat {
    int node, slice;
};

bool transfer_is_quiet(const transfer *t)
{
    const call *c = &t->op->call;
    return c->fragments_live == 0 && c->plan.space->idle(c->plan.space, LOCAL_QUEUE);
}

const char *transfer_cannot_use(const codec_choice *wanted)
{
    if (extras_of(wanted->codec)->rounds)
        return "takes several rounds";
    return codec_state_kept(wanted) ? "keeps state" : NULL;
}

/* ---- The operation ------------------------------------------------------------------------- */

static size_t most_portions(const transfer *t)
{
    const pipeline *team = &t->op->communicator->engine.pipeline;
    size_t by_node = (size_t)team->slices * (size_t)team->layout->nodes;
    size_t by_rank = (size_t)schedule_alltoall.parts(t->ranks->size);
    return by_node > by_rank ? by_node : by_rank;
}

static progress unfold(call *c, const pipeline *team)
{
    (void)team;
    transfer *t = HOLDER_OF(c, operation, call)->more;
    return t->next ? t->next(t) : DONE;
}

hvd_status transfer_prepare(operation *op, transfer_stage *first)
{
    communicator *c = op->communicator;
    transfer *t = op->more;
    t->op = op;
    t->ranks = c->engine.pipeline.layout;
    t->next = first;
    if (!c->flat.ranks)
        TRY(layout_make(&c->flat, t->ranks->rank, t->ranks->size, NULL));
    t->flat = (pipeline){&c->flat, 1, c->engine.pipeline.depth};
    t->portions = calloc(most_portions(t), sizeof *t->portions);
    t->seats = calloc((size_t)t->ranks->size, sizeof *t->seats);
    if (!t->portions || !t->seats)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    op->call.what = reduction_of(&op->request, t->ranks->size);
    op->call.plan.codec = (codec_choice){.name = "none"};
    op->call.unfold = unfold;
    op->call.one_way = true;
    return HVD_OK;
}

void transfer_start(operation *op)
{
    communicator *c = op->communicator;
    names_list(&c->names, op->named);
    op->call.rounds.use = (*names_uses(&c->names, op->named))++;
    op->call.seed = hash_word(op->named->hash, op->call.rounds.use);
    bool on_host = op->request.device == HOST_MEMORY;
    op->call.plan.space = on_host ? &c->host : device_means_of(c->device).space;
}

void transfer_succeed(operation *op)
{
    const transfer *t = op->more;
    operation_record(op, t->team, t->fragment_bytes);
}

void transfer_release(operation *op)
{
    transfer *t = op->more;
    if (t) {
        free(t->portions);
        free(t->seats);
    }
    free(t);
}

void transfer_plan(transfer *t, size_t count)
{
    request like = t->op->request;
    plan *p = &t->op->call.plan;
    like.count = count;
    p->bypassed = transfer_cannot_use(&like.codec);
    if (p->bypassed)
        return;
    plan chosen = plan_choose(t->op->communicator, &like, false);
    p->codec = chosen.codec;
    p->bypassed = chosen.bypassed;
}

/* ---- Passes -------------------------------------------------------------------------------- */

void transfer_lay_out(transfer *t, const schedule *how)
{
    communicator *c = t->op->communicator;
    /* On a node with more ranks than slices, some drive none. */
    bool flat = how == &schedule_alltoall || t->ranks->fullest > c->engine.pipeline.slices;
    t->team = flat ? &t->flat : &c->engine.pipeline;
    t->op->call.plan.schedule = how;
    t->op->call.plan.node = flat ? NULL : c->host_link;
    memset(t->portions, 0, most_portions(t) * sizeof *t->portions);
    const layout *l = t->team->layout;
    for (int node = 0; node < l->nodes; node++)
        for (int place = l->first[node]; place < l->first[node + 1]; place++)
            t->seats[l->ranks[place]] = (struct seat){node, place - l->first[node]};
}

portion *transfer_share(const transfer *t, int rank)
{
    int parts = t->op->call.plan.schedule->parts(t->team->layout->nodes);
    return &t->portions[t->seats[rank].slice * parts + t->seats[rank].node % parts];
}

/* CUDA-aware MPI must not run beside NCCL, and the host has to read a packed message's size. */
static bool is_staged(const transfer *t)
{
    if (t->op->request.device == HOST_MEMORY || t->team->layout->nodes == 1)
        return false;
    device_means gpu = device_means_of(t->op->communicator->device);
    return !gpu.cuda_aware_mpi || gpu.nccl || codec_packs(t->op->call.plan.codec.codec);
}

static void fit_to_portions(const transfer *t, pass *p)
{
    p->portions = t->portions;
    p->flat = t->team == &t->flat ? t->team : NULL;
    p->carries = p->schedule != &schedule_reducescatter;
    p->stages = STAGE_CROSS | (p->carries ? STAGE_SHARE : STAGE_GATHER);
    p->root = t->seats[t->op->request.root].node;
    if (p->carries)
        p->what = (reduction){NULL, NULL, p->what.count, p->what.type, HVD_SUM, 1, 1, 1};
    pass_cut(p, t->team);
}

static progress deal_tails(transfer *t)
{
    t->op->call.dealing = t->tails;
    return transfer_go_to(t, NULL);
}

progress transfer_deal(transfer *t, size_t longest)
{
    call *c = &t->op->call;
    c->what.count = longest;
    c->plan.staged = is_staged(t);
    pass *p = &c->dealing;
    *p = call_body(c, t->team);
    fit_to_portions(t, p);
    t->fragment_bytes = t->team->layout->nodes > 1 ? pass_largest_message(p, t->team) : 0;
    if (!p->format.codec)
        return MOVED;
    p->extent = THEIR_BLOCKS;
    t->tails = *p;
    t->tails.format = (codec_format){0};
    t->tails.extent = THEIR_TAILS;
    t->tails.what.count = BLOCK - 1;
    pass_cut(&t->tails, t->team);
    return transfer_go_to(t, deal_tails);
}

static pass on_host(transfer *t, reduction what, const schedule *how)
{
    return (pass){.account = &t->op->call.account,
                  .what = what,
                  .schedule = how,
                  .space = &t->op->communicator->host,
                  .stages = ALL_STAGES};
}

progress transfer_agree(transfer *t, void *values, size_t count, hvd_type type, hvd_op op)
{
    communicator *c = t->op->communicator;
    pass *p = &t->op->call.dealing;
    *p = on_host(t, (reduction){values, values, count, type, op, 1, 1, 1},
                 t->ranks->nodes > FEW_NODES ? &schedule_tree : &schedule_direct);
    p->node = c->host_link;
    pass_cut(p, &c->engine.pipeline);
    return MOVED;
}

progress transfer_trade(transfer *t, const uint64_t *for_each, uint64_t *from_each)
{
    int size = t->ranks->size;
    transfer_lay_out(t, &schedule_alltoall);
    for (int rank = 0; rank < size; rank++) {
        uint64_t *arrival = &from_each[rank];
        t->portions[rank] = (portion){(const char *)&for_each[rank], (char *)arrival, 1};
        t->portions[size + rank] = t->portions[rank];
    }
    pass *p = &t->op->call.dealing;
    *p = on_host(t, (reduction){.count = 1, .type = HVD_UINT64}, &schedule_alltoall);
    fit_to_portions(t, p);
    return MOVED;
}
