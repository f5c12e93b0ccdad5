/* Asynchronous calls: their keys, their handles and their groups. */
#include "src/base/callback.h"
#include "src/base/hash.h"
#include "src/comm/internal.h"
#include "src/net/library.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* This thread's calls that have not been submitted. */
static _Thread_local struct {
    uint64_t runtime; /* the serial of the one that they were made in */
    int depth;
    task *first, *last;
} group;

/* No handle comes twice, even after a restart. */
static _Atomic uint64_t handles_given;

static uint64_t key_of_handle(hvd_handle handle)
{
    return handle * 0x9e3779b97f4a7c15U; /* which is one to one, and spreads them */
}

/* What matches it with other ranks' calls. It is odd, and so is never BLOCKING_KEY. */
static uint64_t key_of_call(const char *name, uint64_t order)
{
    return (*name ? hash_text(0, name) : hash_word(1, order)) | 1;
}

/* ---- Submitting ---------------------------------------------------------------------------- */

/* A shutdown frees what was in an open group. */
static void forget_stale_group(const runtime *rt)
{
    if (group.runtime != rt->serial) {
        group.runtime = rt->serial;
        group.depth = 0;
        group.first = NULL;
    }
}

static void submit_group_if_ended(runtime *rt)
{
    if (group.depth == 0 && group.first) {
        runtime_submit(rt, group.first);
        group.first = NULL;
    }
}

static hvd_status check_can_register(const task *t, const hvd_handle *handle)
{
    if (!handle)
        return REFUSE("the handle is NULL");
    if (table_find(&t->comm->runtime->by_name, t->by_name.key))
        return REFUSE("a call named \"%.80s\" is still in flight: hvd_wait for it first",
                      t->op.request.name);
    return HVD_OK;
}

/* If this fails the task is kept as the record of that, and holds nothing. */
static hvd_status give_handle(task *t, hvd_handle *handle)
{
    communicator *c = t->comm;
    const char *name = t->op.request.name;
    t->op.order = *name ? 0 : c->calls.unnamed_count;
    t->announcement.entry.key = key_of_call(name, t->op.order);
    t->by_name.key = hash_word(task_key(t), (uint64_t)c->set);
    hvd_status status = check_can_register(t, handle);
    if (status != HVD_OK) {
        t->marker = t->op.request.extra = NULL;
        operation_refuse(&t->op, status);
        failed_submissions_keep(t);
        return status;
    }
    failed_submissions_forget(c, task_key(t));
    c->calls.unnamed_count += !*name;
    *handle = ++handles_given;
    t->by_handle.key = key_of_handle(*handle);
    t->holders = 1;
    t->grouped = true;
    table_add(&c->runtime->by_name, &t->by_name);
    table_add(&c->runtime->by_handle, &t->by_handle);
    return HVD_OK;
}

hvd_status comm_submit(communicator *c, const request *r, hvd_handle *handle)
{
    runtime *rt = c->runtime;
    if (handle)
        *handle = 0;
    if (net_is_finalized()) {
        free(r->extra);
        return runtime_check_mpi();
    }
    task opened;
    task_open(&opened, c, r, false);
    task *t = task_copy(&opened);
    pthread_mutex_lock(&rt->submit_lock);
    hvd_status status = t ? give_handle(t, handle) : FAIL(HVD_ERR_MEMORY, "out of memory");
    pthread_mutex_unlock(&rt->submit_lock);
    if (!t || status != HVD_OK) {
        task_release(&opened);
        return status;
    }
    forget_stale_group(rt);
    *(group.first ? &group.last->next : &group.first) = t;
    group.last = t;
    submit_group_if_ended(rt);
    return HVD_OK;
}

void comm_group_start(communicator *c)
{
    forget_stale_group(c->runtime);
    group.depth++;
}

hvd_status comm_group_end(communicator *c)
{
    forget_stale_group(c->runtime);
    if (group.depth == 0)
        return FAIL(HVD_ERR_STATE, "hvd_group_end without hvd_group_start on this thread");
    group.depth--;
    submit_group_if_ended(c->runtime);
    return HVD_OK;
}

bool async_has_grouped(communicator *c)
{
    bool found = false;
    pthread_mutex_lock(&c->runtime->submit_lock);
    EACH_ENTRY (e, &c->runtime->by_handle) {
        const task *t = CONTAINER_OF(e, task, by_handle);
        found |= t->grouped && t->comm == c;
    }
    pthread_mutex_unlock(&c->runtime->submit_lock);
    return found;
}

/* ---- Handles ------------------------------------------------------------------------------- */

static hvd_status look_up(runtime *rt, hvd_handle handle, task **out)
{
    entry *found = table_find(&rt->by_handle, key_of_handle(handle));
    if (!found)
        return REFUSE("%" PRIu64 " is not a handle, or has been waited for", handle);
    *out = CONTAINER_OF(found, task, by_handle);
    return (*out)->grouped ? FAIL(HVD_ERR_STATE, "the call's group has not been ended") : HVD_OK;
}

/* Keeps the task alive until `let_go`. If this thread `takes` it, no other can find it again. */
static hvd_status hold(runtime *rt, hvd_handle handle, bool takes, task **out)
{
    TRY(callback_check_outside());
    pthread_mutex_lock(&rt->submit_lock);
    hvd_status status = look_up(rt, handle, out);
    if (status == HVD_OK && takes)
        table_remove(&rt->by_handle, &(*out)->by_handle);
    else if (status == HVD_OK)
        (*out)->holders++;
    pthread_mutex_unlock(&rt->submit_lock);
    return status;
}

static void let_go(runtime *rt, task *t, bool taken)
{
    pthread_mutex_lock(&rt->submit_lock);
    if (taken)
        table_remove(&rt->by_name, &t->by_name);
    bool is_last = --t->holders == 0;
    pthread_mutex_unlock(&rt->submit_lock);
    if (is_last)
        free(t);
}

hvd_status comm_wait(communicator *c, hvd_handle handle)
{
    task *t = NULL;
    TRY(hold(c->runtime, handle, true, &t));
    runtime_wait(c->runtime, t, INFINITY);
    hvd_status status = task_result(t);
    let_go(c->runtime, t, true);
    return status;
}

hvd_status comm_poll(communicator *c, hvd_handle handle, double seconds, int *done)
{
    task *t = NULL;
    TRY(hold(c->runtime, handle, false, &t));
    *done = runtime_wait(c->runtime, t, seconds);
    let_go(c->runtime, t, false);
    return HVD_OK;
}

void async_free_handles(runtime *rt)
{
    for (entry *e; (e = table_from(&rt->by_handle, 0));) {
        table_remove(&rt->by_handle, e);
        task *t = CONTAINER_OF(e, task, by_handle);
        if (t->grouped)
            task_release(t);
        free(t);
    }
}

/* ---- Joining ------------------------------------------------------------------------------- */

hvd_status comm_join(communicator *c, const request *r, int *last)
{
    TRY(comm_agree(c, r));
    runtime_enter(c->runtime);
    if (last)
        *last = negotiator_last_joined(&c->negotiator);
    /* Ranks that joined early have counted fewer unnamed calls, so all start a new count. */
    pthread_mutex_lock(&c->runtime->submit_lock);
    c->calls.unnamed_count = ++c->calls.joins << 40;
    pthread_mutex_unlock(&c->runtime->submit_lock);
    runtime_leave(c->runtime);
    return HVD_OK;
}
