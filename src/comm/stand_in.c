#include "src/comm/stand_in.h"

#include "src/comm/comm.h"
#include "src/device/device.h"

#include <string.h>

size_t description_open(description *d, const operation *op)
{
    memset(d, 0, offsetof(description, name) + 1);
    d->bytes = offsetof(description, name) + 1;
    if (!op)
        return d->bytes;
    const request *r = &op->request;
    d->present = true;
    d->blocking = op->blocking;
    d->request = *r;
    d->rows = r->dimensions > 1 ? r->shape[0] : 0;
    d->key = op->live.key;
    d->order = op->order;
    d->arguments = op->arguments;
    d->name_fits = strlen(r->name) <= LONGEST_DESCRIBED_NAME;
    if (d->name_fits) {
        memcpy(d->name, r->name, strlen(r->name) + 1);
        d->bytes += strlen(r->name);
    }
    return d->bytes;
}

size_t description_merge(void *unused, const void *lower, const void *higher, void *out)
{
    (void)unused;
    const description *chosen = ((const description *)lower)->present ? lower : higher;
    return ((description *)memmove(out, chosen, chosen->bytes))->bytes;
}

hvd_status description_verdict(const description *d)
{
    const request *r = &d->request;
    bool adds = r->kind == CALL_ALLREDUCE && (r->op == HVD_SUM || r->op == HVD_AVERAGE);
    if (!adds && r->kind != CALL_BARRIER)
        return FAIL(
            HVD_ERR_MISMATCH,
            "some rank has joined, and until all have, the others can only sum, average and "
            "meet at barriers; this %s does not",
            call_kind_name(r->kind));
    if (!d->name_fits)
        return REFUSE("once a rank has joined, a name may have at most %d bytes",
                      LONGEST_DESCRIBED_NAME);
    return HVD_OK;
}

/* While a rank has joined, it cannot make the others' rescales and rollbacks itself. */
static void follow_state(communicator *c, const description *d)
{
    named *n = *d->name ? names_find(&c->names, d->name) : NULL;
    if (!n)
        return;
    const state_summary *theirs = &d->request.state;
    n->state.uses = theirs->uses;
    if (n->state.residual_carry != 0)
        n->state.residual_carry = theirs->residual_factor;
    if (n->state.momentum_carry != 0)
        n->state.momentum_carry = theirs->momentum_factor;
}

static hvd_status make(communicator *c, const description *d, operation **out)
{
    size_t shape[] = {d->rows, d->rows ? d->request.count / d->rows : 0};
    operation op = {.request = d->request,
                    .collective = d->request.kind == CALL_BARRIER ? &collective_meeting
                                                                  : &collective_allreduce,
                    .communicator = c,
                    .blocking = d->blocking,
                    .stands_in = true,
                    .order = d->order,
                    .phase = OP_RUNNING,
                    .live.key = d->key,
                    .arguments = d->arguments};
    op.submitted = op.agreed = seconds_now();
    request *r = &op.request;
    r->name = d->name;
    r->shape = shape;
    r->dimensions = d->rows ? 2 : 0;
    if (r->device != HOST_MEMORY)
        r->device = c->ordinal != HOST_MEMORY ? c->ordinal : comm_nearest_gpu(c);
    if (r->device == HOST_MEMORY && d->request.device != HOST_MEMORY)
        return FAIL(HVD_ERR_DEVICE, "this rank has joined, and has no GPU for the others' call");
    if (r->kind == CALL_ALLREDUCE) {
        TRY(request_choose_codec(r, d->request.codec.name, &c->settings));
        follow_state(c, d);
    }
    TRY(store_fit(&op.zeros, r->count * element_size(r->type), r->device));
    r->input = r->output = op.zeros.data;

    if (!(*out = operation_copy(&op)))
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    table_add(&c->coordinator.live, &(*out)->live);
    operation_prepare(*out);
    return (*out)->request.refused;
}

progress stand_in_make(communicator *c, const description *d, operation **out)
{
    const named *n = names_find(&c->names, d->name);
    if (n && n->in_flight && d->request.kind == CALL_ALLREDUCE && (d->blocking || *d->name))
        return BLOCKED;
    return !latch_error(&c->failure, make(c, d, out)) ? DONE : BLOCKED;
}
