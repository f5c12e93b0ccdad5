/* hvd.h: asynchronous calls, their handles and their groups. */
#include "src/api/async.h"
#include "src/api/current.h"
#include "src/base/hash.h"
#include "src/comm/failed_submissions.h"
#include "src/device/device.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* This thread's calls that have not been posted. */
static _Thread_local struct {
    int depth;
    uint64_t life; /* of the library, in which they were made */
    operation *first, *last;
} group;

/* No handle comes twice, even after a restart. */
static _Atomic uint64_t handles_given;

static uint64_t ticket_for(hvd_handle handle)
{
    return handle * 0x9e3779b97f4a7c15U; /* one to one, and spreads them */
}

static hvd_status check_can_enrol(const operation *op, const hvd_handle *handle)
{
    if (!handle)
        return REFUSE("the handle is NULL");
    if (table_find(&op->communicator->runtime->claims, op->claim.key))
        return REFUSE("a call named \"%.80s\" is still in flight: hvd_wait for it first",
                      op->request.name);
    return HVD_OK;
}

/* Takes the operation over, even if it fails. */
static hvd_status enrol(operation *op, hvd_handle *handle)
{
    communicator *c = op->communicator;
    const char *name = op->request.name;
    op->order = *name ? 0 : c->unnamed_given;
    op->live.key = operation_key(name, op->order);
    op->claim.key = hash_word(op->live.key, (uint64_t)c->set);
    hvd_status status = check_can_enrol(op, handle);
    if (status != HVD_OK) {
        operation_record_failure(op, status);
        failed_submissions_keep(op);
        return status;
    }
    failed_submissions_forget(c, op->live.key);
    c->unnamed_given += !*name;
    *handle = ++handles_given;
    op->ticket.key = ticket_for(*handle);
    op->holders = 1;
    op->grouped = true;
    table_add(&c->runtime->claims, &op->claim);
    table_add(&c->runtime->tickets, &op->ticket);
    return HVD_OK;
}

/* A shutdown frees what was in an open group. */
static void forget_stale_group(void)
{
    if (group.life != comm_life())
        group.first = NULL, group.depth = 0, group.life = comm_life();
}

static void post_group(runtime *rt)
{
    if (group.depth == 0 && group.first) {
        runtime_post(rt, group.first);
        group.first = NULL;
    }
}

hvd_status async_submit(communicator *c, const collective *kind, const request *r, void *more,
                        hvd_handle *handle)
{
    if (handle)
        *handle = 0;
    TRY(runtime_check_mpi());
    operation opened;
    operation_open(&opened, c, kind, r);
    operation *op = operation_copy(&opened);
    pthread_mutex_lock(&c->runtime->submit_lock);
    hvd_status status = op ? enrol(op, handle) : FAIL(HVD_ERR_MEMORY, "out of memory");
    pthread_mutex_unlock(&c->runtime->submit_lock);
    if (!op || status != HVD_OK) {
        device_unmark(opened.marker);
        return status;
    }
    op->more = more;
    forget_stale_group();
    *(group.first ? &group.last->next : &group.first) = op;
    group.last = op;
    post_group(c->runtime);
    return HVD_OK;
}

hvd_status hvd_allreduce_async(const void *input, void *output, size_t count, hvd_type type,
                               hvd_op op, const hvd_options *options, hvd_handle *handle)
{
    communicator *c = NULL;
    TRY(comm_for(options, &c));
    request r = request_allreduce(input, output, count, type, op, options, &c->settings);
    return async_submit(c, collective_for(op), &r, NULL, handle);
}

hvd_status hvd_group_start(void)
{
    if (!comm_default())
        return HVD_ERR_STATE;
    forget_stale_group();
    group.depth++;
    return HVD_OK;
}

hvd_status hvd_group_end(void)
{
    communicator *c = comm_default();
    if (!c)
        return HVD_ERR_STATE;
    forget_stale_group();
    if (group.depth == 0)
        return FAIL(HVD_ERR_STATE, "hvd_group_end without hvd_group_start on this thread");
    group.depth--;
    post_group(c->runtime);
    return HVD_OK;
}

/* ---- Handles ------------------------------------------------------------------------------- */

static hvd_status look_up(runtime *rt, hvd_handle handle, operation **out)
{
    entry *found = table_find(&rt->tickets, ticket_for(handle));
    if (!found)
        return REFUSE("%" PRIu64 " is not a handle, or has been waited for", handle);
    *out = HOLDER_OF(found, operation, ticket);
    return (*out)->grouped ? FAIL(HVD_ERR_STATE, "the call's group has not been ended") : HVD_OK;
}

/* Holds the call until `let_go`. Taking it means that no other thread can find it. */
static hvd_status hold(hvd_handle handle, bool takes, operation **out)
{
    communicator *c = comm_default();
    if (!c)
        return HVD_ERR_STATE;
    pthread_mutex_lock(&c->runtime->submit_lock);
    hvd_status status = look_up(c->runtime, handle, out);
    if (status == HVD_OK && takes)
        table_remove(&c->runtime->tickets, &(*out)->ticket);
    else if (status == HVD_OK)
        (*out)->holders++;
    pthread_mutex_unlock(&c->runtime->submit_lock);
    return status;
}

static void let_go(runtime *rt, operation *op, bool taken)
{
    pthread_mutex_lock(&rt->submit_lock);
    if (taken)
        table_remove(&rt->claims, &op->claim);
    bool is_last = --op->holders == 0;
    pthread_mutex_unlock(&rt->submit_lock);
    if (is_last)
        free(op);
}

hvd_status hvd_wait(hvd_handle handle)
{
    operation *op = NULL;
    TRY(runtime_check_not_called_back());
    TRY(hold(handle, true, &op));
    runtime *rt = comm_default()->runtime;
    runtime_wait(rt, op, INFINITY);
    hvd_status status = op->status == HVD_OK ? HVD_OK : FAIL(op->status, "%s", op->why);
    let_go(rt, op, true);
    device_reclaim();
    return status;
}

hvd_status hvd_poll_for(hvd_handle handle, double seconds, int *done)
{
    if (!done || isnan(seconds))
        return REFUSE(done ? "seconds is not a number" : "done is NULL");
    operation *op = NULL;
    TRY(runtime_check_not_called_back());
    TRY(hold(handle, false, &op));
    runtime *rt = comm_default()->runtime;
    *done = runtime_wait(rt, op, seconds);
    let_go(rt, op, false);
    return HVD_OK;
}

hvd_status hvd_poll(hvd_handle handle, int *done)
{
    return hvd_poll_for(handle, 0, done);
}

/* ---- Joining ------------------------------------------------------------------------------- */

hvd_status hvd_join(const hvd_options *options, int *last)
{
    communicator *c = NULL;
    TRY(comm_for(options, &c));
    request r = request_without_data(CALL_JOIN, options);
    TRY(r.refused);
    TRY(comm_agree(c, &r));
    runtime_enter(c->runtime);
    if (last)
        *last = c->coordinator.last_joined;
    /* Ranks that joined early have counted fewer. */
    pthread_mutex_lock(&c->runtime->submit_lock);
    c->unnamed_given = ++c->coordinator.joins << 40;
    pthread_mutex_unlock(&c->runtime->submit_lock);
    runtime_leave(c->runtime);
    return HVD_OK;
}
