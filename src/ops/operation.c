#include "src/ops/operation.h"

#include "src/base/hash.h"
#include "src/comm/comm.h"
#include "src/device/device.h"
#include "src/ops/signature.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { UNNAMED_LINES = 256 };

const collective collective_meeting = {0};

static void refuse(operation *op, hvd_status status)
{
    op->request.refused = status;
    if (status != HVD_OK)
        snprintf(op->why, sizeof op->why, "%s", hvd_last_error());
}

void operation_open(operation *op, communicator *c, const collective *kind, const request *r)
{
    memset(op, 0, offsetof(operation, why) + 1);
    op->request = *r;
    op->collective = kind;
    op->communicator = c;
    op->submitted = seconds_now();
    bool follows = r->refused == HVD_OK && r->device != HOST_MEMORY && kind->start;
    refuse(op, follows ? device_mark(r->device, r->stream, &op->marker) : r->refused);
}

void operation_record_failure(operation *op, hvd_status status)
{
    refuse(op, status);
    op->collective = &collective_meeting;
    op->marker = NULL;
    op->has_no_handle = true;
}

operation *operation_copy(const operation *op)
{
    const request *r = &op->request;
    size_t shape_bytes = r->refused == HVD_OK ? r->dimensions * sizeof *r->shape : 0;
    size_t name_bytes = strlen(r->name) + 1;
    operation *copy = malloc(sizeof *op + shape_bytes + name_bytes);
    if (!copy)
        return NULL;
    memcpy(copy, op, sizeof *op);
    copy->request.shape = shape_bytes ? memcpy(copy + 1, r->shape, shape_bytes) : NULL;
    copy->request.name = memcpy((char *)(copy + 1) + shape_bytes, r->name, name_bytes);
    return copy;
}

uint64_t operation_key(const char *name, uint64_t order)
{
    return (*name ? hash_text(0, name) : hash_word(1, order)) | 1;
}

/* Several unnamed calls can be in flight, so each has an entry of its own, outside the table. */
static bool has_private_entry(const operation *op)
{
    return !op->blocking && !*op->request.name;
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
        TRY(names_take(&op->communicator->names, op->request.name, &n));
    }
    if (n->in_flight)
        return REFUSE("a call named \"%.80s\" is still in flight", n->name);
    n->in_flight = true;
    op->named = n;
    op->failed_imports = n->failed_imports;
    return HVD_OK;
}

static void return_name(operation *op)
{
    named *n = op->named;
    n->in_flight = false;
    if (has_private_entry(op)) {
        store_free(&n->work);
        free(n);
    } else if (!n->listed) {
        names_remove(&op->communicator->names, n);
    }
}

static hvd_status prepare(operation *op)
{
    if (op->request.device != HOST_MEMORY)
        TRY(comm_bind_device(op->communicator, op->request.device));
    TRY(take_name(op));
    op->call.account.name = op->request.name;
    op->call.priority = op->request.priority;
    TRY(op->collective->prepare(op));
    range_check_prepare(op);
    return HVD_OK;
}

void operation_prepare(operation *op)
{
    if (op->request.refused == HVD_OK && op->collective->prepare)
        refuse(op, prepare(op));
    if (op->request.refused == HVD_OK && !op->stands_in)
        op->arguments = signature_hash(&op->request);
}

uint64_t operation_signature(operation *op)
{
    request *r = &op->request;
    if (r->refused != HVD_OK)
        return NO_SIGNATURE;
    if (op->named) {
        const codec_state *s = &op->named->state;
        r->state = (state_summary){
            *op->named->name ? s->uses : op->communicator->names.unnamed_uses, s->residual_carry,
            s->momentum_carry, op->failed_imports > 0 && codec_state_holds(s)};
    }
    return signature_add_state(op->arguments, &r->state) | 1;
}

void operation_start(operation *op)
{
    if (op->named)
        op->named->failed_imports -= op->failed_imports;
    op->failed_imports = 0;
    if (op->collective->start)
        op->collective->start(op);
}

/* Calls that can overlap need lines of their own: in different sets, or several without a name. */
static void draw(const operation *op, timeline *t)
{
    const request *r = &op->request;
    uint64_t line = hash_word((uint64_t)op->communicator->set,
                              has_private_entry(op) ? 1 + op->order % UNNAMED_LINES : 0);
    double now = seconds_now();
    timeline_stage(t, line, r->name, "negotiation", op->submitted, op->agreed ? op->agreed : now);
    if (op->agreed)
        timeline_stage(t, line, r->name, call_kind_name(r->kind), op->agreed, now);
}

void operation_release(operation *op)
{
    device_unmark(op->marker);
    if (op->collective->release)
        op->collective->release(op);
    if (op->named)
        return_name(op);
    store_free(&op->zeros);
}

void operation_finish(operation *op, hvd_status status)
{
    communicator *c = op->communicator;
    op->status = status;
    if (status != HVD_OK)
        snprintf(op->why, sizeof op->why, "%s", hvd_last_error());
    else if (op->collective->succeed)
        op->collective->succeed(op);
    if (c->runtime->timeline)
        draw(op, c->runtime->timeline);

    /* After a final error MPI or a GPU may still be using what the call has taken. */
    if (c->failure == HVD_OK)
        operation_release(op);
    if (!op->stands_in)
        c->runtime->unfinished--;
    if (op->stands_in || op->has_no_handle)
        free(op);
    else
        atomic_store_explicit(&op->finished, true, memory_order_release);
}
