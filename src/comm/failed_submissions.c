#include "src/comm/failed_submissions.h"

#include "src/comm/comm.h"

#include <stdlib.h>

/* NULL if there is none. */
static operation *take_record(communicator *c, uint64_t key)
{
    entry *e = table_find(&c->coordinator.failed_submissions, key);
    if (!e)
        return NULL;
    table_remove(&c->coordinator.failed_submissions, e);
    return HOLDER_OF(e, operation, claim);
}

void failed_submissions_forget(communicator *c, uint64_t key)
{
    free(take_record(c, key));
}

void failed_submissions_keep(operation *op)
{
    failed_submissions_forget(op->communicator, op->live.key);
    op->claim.key = op->live.key;
    table_add(&op->communicator->coordinator.failed_submissions, &op->claim);
}

void failed_submissions_announce(communicator *c, uint64_t key)
{
    if (coordinator_find(&c->coordinator, key))
        return;
    pthread_mutex_lock(&c->runtime->submit_lock);
    operation *op = take_record(c, key);
    /* It takes its turn among the calls that have no name. */
    if (op && !*op->request.name && op->order == c->unnamed_given)
        c->unnamed_given++;
    pthread_mutex_unlock(&c->runtime->submit_lock);
    if (!op)
        return;
    op->submitted = seconds_now();
    c->runtime->unfinished++;
    coordinator_take(c, op);
}

void failed_submissions_announce_all(communicator *c)
{
    for (uint64_t key = 0; key != UINT64_MAX;) {
        pthread_mutex_lock(&c->runtime->submit_lock);
        const entry *e = table_from(&c->coordinator.failed_submissions, key + 1);
        key = e ? e->key : UINT64_MAX;
        pthread_mutex_unlock(&c->runtime->submit_lock);
        failed_submissions_announce(c, key);
    }
}
