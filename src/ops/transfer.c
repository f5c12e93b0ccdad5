#include "src/ops/transfer.h"

#include "src/base/hash.h"
#include "src/base/table.h"
#include "src/ops/plan.h"
#include "src/ops/statistics.h"

#include <stdlib.h>
#include <string.h>

struct position {
    int node, slice;
};

static transports *transports_of(const transfer *t)
{
    return t->op->services->transports;
}

bool transfer_is_idle(const transfer *t)
{
    const call *c = &t->op->call;
    return c->fragments_live == 0 &&
           executor_is_idle(&c->plan.route.workspace->executor, LOCAL_QUEUE);
}

/* ---- The operation ------------------------------------------------------------------------- */

static size_t most_portions(const transfer *t)
{
    size_t by_node = (size_t)t->op->services->pipeline->slices * (size_t)t->ranks->nodes;
    size_t by_rank = (size_t)schedule_alltoall.parts(t->ranks->size);
    return by_node > by_rank ? by_node : by_rank;
}

static progress unfold(call *c, const pipeline *pipe)
{
    (void)pipe;
    transfer *t = CONTAINER_OF(c, operation, call)->request.extra;
    return t->next ? t->next(t) : DONE;
}

hvd_status transfer_prepare(operation *op, transfer_stage *first)
{
    if (!op->request.extra && !(op->request.extra = calloc(1, sizeof(transfer))))
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    transfer *t = op->request.extra;
    t->op = op;
    t->ranks = op->services->pipeline->layout;
    t->next = first;
    t->flat = (pipeline){&transports_of(t)->flat, 1, op->services->pipeline->depth};
    t->portions = calloc(most_portions(t), sizeof *t->portions);
    t->positions = calloc((size_t)t->ranks->size, sizeof *t->positions);
    if (!t->portions || !t->positions)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    op->call.plan.codec = (codec_choice){.name = "none"};
    op->call.unfold = unfold;
    op->call.one_way = true;
    op->call.copies = !request_reduces(&op->request);
    return HVD_OK;
}

void transfer_start(operation *op)
{
    const services *s = op->services;
    names_list(s->names, op->named);
    op->call.for_codec.use = (*names_uses(s->names, op->named))++;
    op->call.seed = hash_word(op->named->hash, op->call.for_codec.use);
    op->call.plan.route.workspace = transports_workspace(s->transports, operation_uses_gpu(op));
}

void transfer_record(operation *op)
{
    const transfer *t = op->request.extra;
    statistics_add(op, t->pipe, t->fragment_bytes);
}

void transfer_release(operation *op)
{
    transfer *t = op->request.extra;
    if (t) {
        free(t->portions);
        free(t->positions);
    }
    free(t);
}

void transfer_plan(transfer *t, size_t count)
{
    request like = t->op->request;
    plan *p = &t->op->call.plan;
    like.count = count;
    p->bypassed = codec_needs_allreduce(&like.codec);
    if (p->bypassed)
        return;
    plan chosen = plan_choose(t->op->services, &like, false);
    p->codec = chosen.codec;
    p->bypassed = chosen.bypassed;
}

/* ---- Passes -------------------------------------------------------------------------------- */

void transfer_lay_out(transfer *t, const schedule *how)
{
    const pipeline *usual = t->op->services->pipeline;
    /* On a node with more ranks than slices, some lead none. */
    bool flat = how == &schedule_alltoall || t->ranks->fullest > usual->slices;
    t->pipe = flat ? &t->flat : usual;
    t->op->call.plan.route.schedule = how;
    t->op->call.plan.route.link =
        flat ? NULL : transports_shared_link(transports_of(t), operation_uses_gpu(t->op));
    memset(t->portions, 0, most_portions(t) * sizeof *t->portions);

    const layout *l = t->pipe->layout;
    for (int node = 0; node < l->nodes; node++)
        for (int place = l->first[node]; place < l->first[node + 1]; place++)
            t->positions[l->ranks[place]] = (struct position){node, place - l->first[node]};
}

portion *transfer_portion(const transfer *t, int rank)
{
    int parts = t->op->call.plan.route.schedule->parts(t->pipe->layout->nodes);
    return &t->portions[t->positions[rank].slice * parts + t->positions[rank].node % parts];
}

static void fit_to_portions(const transfer *t, pass *p)
{
    p->placement = (placement){.portions = t->portions,
                               .copies = p->route.schedule != &schedule_reducescatter,
                               .root = t->positions[t->op->request.root].node,
                               .flat = t->pipe == &t->flat ? t->pipe : NULL};
    p->phases_run = WITH_NETWORK | (p->placement.copies ? WITH_BROADCAST : WITH_GATHER);
    if (p->placement.copies)
        p->what = (reduction){NULL, NULL, p->what.count, p->what.type, HVD_SUM, 1, 1, 1};
    pass_cut(p, t->pipe);
}

static progress send_tails(transfer *t)
{
    t->op->call.current = t->tails;
    return transfer_go_to(t, NULL);
}

progress transfer_send(transfer *t, size_t longest)
{
    call *c = &t->op->call;
    bool between_nodes = t->pipe->layout->nodes > 1;
    c->what.count = longest;
    c->plan.route.staged =
        operation_uses_gpu(t->op) && between_nodes &&
        transports_must_stage(transports_of(t), c->plan.codec.codec, t->op->blocking);
    pass *p = &c->current;
    *p = call_body(c, t->pipe);
    fit_to_portions(t, p);
    t->fragment_bytes = between_nodes ? pass_largest_message(p, t->pipe) : 0;
    if (!p->coding.format.codec)
        return MOVED;

    /* A codec takes whole blocks, so a second pass sends the rest of each portion exactly. */
    p->placement.extent = THEIR_BLOCKS;
    t->tails = *p;
    t->tails.coding.format = (codec_format){0};
    t->tails.placement.extent = THEIR_TAILS;
    t->tails.what.count = BLOCK - 1;
    pass_cut(&t->tails, t->pipe);
    return transfer_go_to(t, send_tails);
}

static pass on_host(transfer *t, reduction what, const schedule *how)
{
    return (pass){.what = what,
                  .route = {.schedule = how, .workspace = &transports_of(t)->host},
                  .counters = &t->op->call.counters,
                  .phases_run = WITH_ALL};
}

progress transfer_allreduce(transfer *t, void *values, size_t count, hvd_type type, hvd_op op)
{
    pass *p = &t->op->call.current;
    *p = on_host(t, (reduction){values, values, count, type, op, 1, 1, 1},
                 t->ranks->nodes > FEW_NODES ? &schedule_tree : &schedule_direct);
    p->route.link = transports_of(t)->host_link;
    pass_cut(p, t->op->services->pipeline);
    return MOVED;
}

progress transfer_alltoall(transfer *t, const uint64_t *for_each, uint64_t *from_each)
{
    int size = t->ranks->size;
    transfer_lay_out(t, &schedule_alltoall);
    for (int rank = 0; rank < size; rank++) {
        uint64_t *arrival = &from_each[rank];
        t->portions[rank] = (portion){(const char *)&for_each[rank], (char *)arrival, 1};
        t->portions[size + rank] = t->portions[rank];
    }
    pass *p = &t->op->call.current;
    *p = on_host(t, (reduction){.count = 1, .type = HVD_UINT64}, &schedule_alltoall);
    fit_to_portions(t, p);
    return MOVED;
}
