#include "src/comm/join.h"

#include "src/comm/internal.h"

#include <string.h>

size_t description_open(description *d, const task *t)
{
    memset(d, 0, offsetof(description, name) + 1);
    d->bytes = offsetof(description, name) + 1;
    if (!t)
        return d->bytes;
    const request *r = &t->op.request;
    d->present = true;
    d->blocking = t->op.blocking;
    d->request = *r;
    d->rows = r->dimensions > 1 ? r->shape[0] : 0;
    d->key = task_key(t);
    d->order = t->op.order;
    d->arguments = t->op.arguments;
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

hvd_status description_check(const description *d)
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

/* The others may have rescaled or rolled back the name's state since this rank joined. */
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

static hvd_status choose_gpu(communicator *c, request *r)
{
    const gpu *g = &c->transports.gpu;
    r->device = gpu_is_bound(g) ? g->ordinal : nearest_gpu(c);
    if (r->device == HOST_MEMORY)
        return FAIL(HVD_ERR_DEVICE, "this rank has joined, and has no GPU for the others' call");
    return HVD_OK;
}

static hvd_status make(communicator *c, const description *d, task **out)
{
    size_t shape[] = {d->rows, d->rows ? d->request.count / d->rows : 0};
    request r = d->request;
    r.name = d->name;
    r.shape = shape;
    r.dimensions = d->rows ? 2 : 0;
    if (r.device != HOST_MEMORY)
        TRY(choose_gpu(c, &r));
    if (r.kind == CALL_ALLREDUCE) {
        TRY(request_choose_codec(&r, d->request.codec.name, &c->settings));
        follow_state(c, d);
    }

    task made = {.comm = c,
                 .announcement = {.entry.key = d->key, .state = CALL_MATCHED},
                 .in_flight.key = d->key,
                 .stands_in = true,
                 .op = {.blocking = d->blocking, .order = d->order}};
    made.submitted = made.agreed = seconds_now();
    TRY(store_fit(&made.zeros, r.count * element_size(r.type), r.device));
    r.input = r.output = made.zeros.data;
    operation_open(&made.op, &c->services, &r, false);
    task *t = *out = task_copy(&made);
    if (!t)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    table_add(&c->calls.asynchronous, &t->in_flight);
    operation_prepare(&t->op);
    t->op.arguments = d->arguments; /* which cover the whole shape, where this has only rows */
    return t->op.request.refused;
}

progress stand_in_make(communicator *c, const description *d, task **out)
{
    const named *n = names_find(&c->names, d->name);
    if (n && n->in_flight && d->request.kind == CALL_ALLREDUCE && (d->blocking || *d->name))
        return BLOCKED;
    return latch_error(&c->failure.status, make(c, d, out)) ? BLOCKED : DONE;
}
