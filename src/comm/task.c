#include "src/base/hash.h"
#include "src/comm/internal.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { UNNAMED_LINES = 256 };

void task_open(task *t, communicator *c, const request *r, bool negotiates_only)
{
    memset(t, 0, offsetof(task, op.why) + 1);
    t->comm = c;
    t->submitted = seconds_now();
    operation_open(&t->op, &c->services, r, negotiates_only);
    if (r->refused == HVD_OK && operation_uses_gpu(&t->op))
        operation_refuse(&t->op, device_mark(r->device, r->stream, &t->marker));
}

task *task_copy(const task *t)
{
    const request *r = &t->op.request;
    size_t shape_bytes = r->refused == HVD_OK ? r->dimensions * sizeof *r->shape : 0;
    size_t name_bytes = strlen(r->name) + 1;
    task *copy = malloc(sizeof *t + shape_bytes + name_bytes);
    if (!copy)
        return NULL;
    memcpy(copy, t, sizeof *t);
    copy->op.request.shape = shape_bytes ? memcpy(copy + 1, r->shape, shape_bytes) : NULL;
    copy->op.request.name = memcpy((char *)(copy + 1) + shape_bytes, r->name, name_bytes);
    return copy;
}

static void announce(task *t)
{
    operation *op = &t->op;
    const request *r = &op->request;
    announcement *a = &t->announcement;
    a->signature = r->refused == HVD_OK ? operation_signature(op) : NO_SIGNATURE;
    a->role = r->kind == CALL_JOIN       ? ROLE_JOIN
              : r->kind == CALL_SHUTDOWN ? ROLE_SHUTDOWN
                                         : ROLE_ORDINARY;
    a->priority = r->priority;
    a->may_overflow = op->range.large;
    a->eager = task_eager_data(op);
}

void task_prepare(task *t)
{
    operation_prepare(&t->op);
    announce(t);
    /* A call is announced only once its input is ready, or it would hold up those behind it. */
    t->announcement.state = t->marker && !t->op.blocking ? CALL_UNREADY : CALL_WAITING;
}

void task_prepare_again(task *t)
{
    operation_prepare_again(&t->op);
    announce(t);
}

void task_release(task *t)
{
    device_unmark(t->marker);
    operation_release(&t->op);
    if (t->stands_in)
        store_free(&t->zeros);
}

/* Calls that can overlap need lines of their own: in different sets, or several without a name. */
static void trace(const task *t, timeline *to)
{
    const request *r = &t->op.request;
    bool overlaps = !t->op.blocking && !*r->name;
    uint64_t line =
        hash_word((uint64_t)t->comm->set, overlaps ? 1 + t->op.order % UNNAMED_LINES : 0);
    double now = seconds_now();
    timeline_stage(to, line, r->name, "negotiation", t->submitted, t->agreed ? t->agreed : now);
    if (t->agreed)
        timeline_stage(to, line, r->name, call_kind_name(r->kind), t->agreed, now);
}

void task_finish(task *t, hvd_status status)
{
    assert(!task_is_finished(t));
    communicator *c = t->comm;
    t->status = status;
    if (status == HVD_OK)
        operation_record(&t->op);
    else
        snprintf(t->op.why, sizeof t->op.why, "%s", hvd_last_error());
    log_finished(t);
    if (c->runtime->timeline)
        trace(t, c->runtime->timeline);
    /* After a final error MPI or a GPU may still be using what the call has taken. */
    if (!has_failed(c))
        task_release(t);
    if (!t->stands_in)
        c->runtime->unfinished--;
    if (t->stands_in || t->has_no_handle)
        free(t);
    else
        atomic_store_explicit(&t->finished, true, memory_order_release);
}
