#include "src/ops/operation.h"

#include "src/ops/signature.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const collective negotiation_only = {0};

static const collective *collective_for(const request *r)
{
    switch (r->kind) {
    case CALL_ALLREDUCE: return r->op == HVD_ADASUM ? &collective_adasum : &collective_allreduce;
    case CALL_BROADCAST: return &collective_broadcast;
    case CALL_REDUCESCATTER: return &collective_reducescatter;
    case CALL_ALLGATHER:
    case CALL_ALLTOALL: return &collective_uneven;
    default: return &negotiation_only;
    }
}

void operation_open(operation *op, const services *s, const request *r, bool negotiates_only)
{
    op->request = *r;
    op->collective = negotiates_only ? &negotiation_only : collective_for(r);
    op->services = s;
    operation_refuse(op, r->refused);
}

void operation_refuse(operation *op, hvd_status status)
{
    op->request.refused = status;
    if (status != HVD_OK)
        snprintf(op->why, sizeof op->why, "%s", hvd_last_error());
}

/* ---- The name ------------------------------------------------------------------------------ */

/* Several unnamed calls can be in flight, so each has an entry of its own, outside the table. */
static bool has_private_entry(const operation *op)
{
    return !op->blocking && !*op->request.name;
}

static void hold_name(operation *op, named *n)
{
    n->in_flight = true;
    op->named = n;
    op->failed_imports = n->failed_imports;
}

static hvd_status take_name(operation *op)
{
    named *n = NULL;
    if (has_private_entry(op)) {
        if (!(n = calloc(1, sizeof *n + sizeof "-")))
            return FAIL(HVD_ERR_MEMORY, "out of memory");
        *n->name = '-';
        n->listed = true;
        n->state.uses = op->order;
    } else {
        TRY(names_take(op->services->names, op->request.name, &n));
    }
    if (n->in_flight)
        return REFUSE("a call named \"%.80s\" is still in flight", n->name);
    hold_name(op, n);
    return HVD_OK;
}

static void return_name(operation *op)
{
    named *n = op->named;
    assert(n->in_flight);
    n->in_flight = false;
    if (has_private_entry(op)) {
        store_free(&n->work);
        free(n);
    } else if (!n->listed) {
        names_remove(op->services->names, n);
    }
}

/* ---- Its life ------------------------------------------------------------------------------ */

static reduction reduction_of(const request *r, int ranks)
{
    reduction what = {r->input, r->output,   r->count,     r->type,
                      r->op,    r->prescale, r->postscale, r->op == HVD_AVERAGE ? ranks : 1};
    if (r->type == HVD_BOOL) {
        what.type = HVD_UINT8;
        what.op = r->op == HVD_SUM || r->op == HVD_MAX ? HVD_MAX : HVD_MIN;
    }
    return what;
}

static hvd_status plan_call(operation *op)
{
    TRY(op->collective->prepare(op));
    range_check_prepare(op);
    return HVD_OK;
}

static hvd_status prepare(operation *op)
{
    if (op->request.device != HOST_MEMORY)
        TRY(gpu_bind(&op->services->transports->gpu, op->request.device));
    TRY(take_name(op));
    op->call.what = reduction_of(&op->request, op->services->layout->size);
    op->call.counters.name = op->request.name;
    op->call.priority = op->request.priority;
    return plan_call(op);
}

void operation_prepare(operation *op)
{
    if (op->request.refused == HVD_OK && op->collective->prepare)
        operation_refuse(op, prepare(op));
    if (op->request.refused == HVD_OK)
        op->arguments = signature_hash(&op->request);
}

/* A collective without `replan` consults the tuner only once it runs. */
void operation_prepare_again(operation *op)
{
    if (op->request.refused != HVD_OK || !op->collective->replan)
        return;
    op->range = (range_check){0};
    op->call.risk = NO_OVERFLOW;
    operation_refuse(op, plan_call(op));
}

bool operation_reuse(operation *op, const void *input, void *output)
{
    request *r = &op->request;
    if (!operation_moves_data(op))
        return true;
    if (request_take_buffers(r, input, output) != HVD_OK || r->device != HOST_MEMORY)
        return false;
    op->call.what.input = input;
    op->call.what.output = output;
    named *n = names_find(op->services->names, r->name);
    if (!n || !n->listed || n->in_flight || codec_state_holds(&n->state) || op->call.adds_state)
        return false;
    hold_name(op, n);
    return true;
}

uint64_t operation_signature(operation *op)
{
    request *r = &op->request;
    assert(r->refused == HVD_OK);
    if (op->named) {
        const codec_state *s = &op->named->state;
        r->state = (state_summary){*op->named->name ? s->uses : op->services->names->unnamed_uses,
                                   s->residual_carry, s->momentum_carry,
                                   op->failed_imports > 0 && codec_state_holds(s)};
    }
    return signature_add_state(op->arguments, &r->state) | 1; /* never 0 */
}

void operation_start(operation *op)
{
    assert(op->request.refused == HVD_OK);
    if (op->named)
        op->named->failed_imports -= op->failed_imports;
    op->failed_imports = 0;
    if (op->collective->start)
        op->collective->start(op);
}

void operation_deliver(operation *op, const void *reduced, bool was_merged, size_t bytes)
{
    const reduction *what = &op->call.what;
    op->eager_bytes = bytes;
    if (what->count == 0)
        return;
    element wide = element_wide(what->type, what->op);
    /* A kernel takes longer to start than a small call to copy. A merge has made NaNs canonical. */
    bool is_final = wide == (element)what->type && what->divisor == 1 && what->postscale == 1;
    if (is_final && was_merged) {
        memcpy(what->output, reduced, what->count * element_size(wide));
        return;
    }
    exact_job job = exact_job_for(what->count, what->op, wide, NULL);
    job.first.data = reduced;
    reduction_finish(what, &job, what->output);
    exact_kernels[op->services->settings->simd](&job, NULL);
}

void operation_record(operation *op)
{
    if (op->collective->record)
        op->collective->record(op);
}

void operation_release(operation *op)
{
    if (op->collective->release)
        op->collective->release(op);
    if (op->named)
        return_name(op);
}
