/* A submission that fails makes no call, and the program may make it again. Its task is kept as a
 * record until then. If instead this rank shuts down, or another one stalls on the call, the record
 * is announced as a refused call, which fails it on all ranks. */
#include "src/comm/internal.h"

#include <stdlib.h>

/* NULL if there is none. */
static task *take_record(communicator *c, uint64_t key)
{
    entry *e = table_find(&c->calls.failed_submissions, key);
    if (!e)
        return NULL;
    table_remove(&c->calls.failed_submissions, e);
    return CONTAINER_OF(e, task, by_name);
}

void failed_submissions_forget(communicator *c, uint64_t key)
{
    free(take_record(c, key));
}

void failed_submissions_keep(task *t)
{
    failed_submissions_forget(t->comm, task_key(t));
    t->has_no_handle = true;
    t->by_name.key = task_key(t);
    table_add(&t->comm->calls.failed_submissions, &t->by_name);
}

void failed_submissions_announce(communicator *c, uint64_t key)
{
    if (progress_find(c, key))
        return;
    pthread_mutex_lock(&c->runtime->submit_lock);
    task *t = take_record(c, key);
    /* It takes its turn among the calls that have no name. */
    if (t && !*t->op.request.name && t->op.order == c->calls.unnamed_count)
        c->calls.unnamed_count++;
    pthread_mutex_unlock(&c->runtime->submit_lock);
    if (!t)
        return;
    t->submitted = seconds_now();
    c->runtime->unfinished++;
    progress_take(c, t);
}

void failed_submissions_announce_all(communicator *c)
{
    for (uint64_t key = 0; key != UINT64_MAX;) {
        pthread_mutex_lock(&c->runtime->submit_lock);
        const entry *e = table_from(&c->calls.failed_submissions, key + 1);
        key = e ? e->key : UINT64_MAX;
        pthread_mutex_unlock(&c->runtime->submit_lock);
        failed_submissions_announce(c, key);
    }
}
