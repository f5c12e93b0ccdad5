/* In a round each rank of a ring sends a window of messages to the next, by one route. */
#include "src/engine/route_trial.h"

#include "src/net/tags.h"

#include <math.h>

enum { ROUNDS = 3 * GPU_ROUTES }; /* a route's first pays for connecting and registering */

/* The ring has the first rank of each node, or if there is only one node, all of its ranks. */
static int neighbour(const layout *l, int ahead)
{
    if (l->nodes == 1)
        return (l->rank + l->size + ahead) % l->size;
    return layout_leader(l, (l->node + l->nodes + ahead) % l->nodes, 0);
}

/* The first half of the buffers is sent, and the second received. */
static void queue_copies(const workspace *w, int channel)
{
    const scratch *room = &w->channels[channel];
    size_t half = SCHEDULE_WINDOW * w->message_room;
    executor_copy(&w->executor, channel, room->staging, room->messages, half);
    executor_copy(&w->executor, channel, room->messages + half, room->staging + half, half);
}

static hvd_status post_messages(route_trial *t, net_comm comm, const layout *l, char *buffers,
                                size_t bytes)
{
    for (int sent = 0, received = SCHEDULE_WINDOW; sent < SCHEDULE_WINDOW; sent++, received++) {
        TRY(net_irecv(comm, buffers + received * bytes, bytes, neighbour(l, -1), TAG_ROUTE_TRIAL,
                      &t->requests[received]));
        TRY(net_isend(comm, buffers + sent * bytes, bytes, neighbour(l, 1), TAG_ROUTE_TRIAL,
                      &t->requests[sent]));
    }
    return HVD_OK;
}

static bool all_have_completed(route_trial *t, hvd_status *failure)
{
    bool all = true;
    for (int i = 0; i < MAILBOX_BUFFERS; i++)
        all &= net_has_completed(&t->requests[i], failure);
    return all;
}

progress route_trial_progress(route_trial *t, net_comm comm, const pipeline *p, const workspace *w,
                              hvd_status *failure)
{
    const layout *l = p->layout;
    if (t->round == ROUNDS || l->size == 1 || (l->nodes > 1 && l->local_rank > 0))
        return DONE;
    int channel = pipeline_own_slice(p);
    const scratch *room = &w->channels[channel];
    gpu_route route = t->round % GPU_ROUTES;
    if (t->stage == ROUND_TO_START) {
        t->began = seconds_now();
        if (route == ROUTE_STAGED)
            queue_copies(w, channel);
        t->stage = ROUND_COPYING;
    }
    if (t->stage == ROUND_COPYING) {
        if (!executor_is_idle(&w->executor, channel))
            return BLOCKED;
        t->copy_seconds = seconds_now() - t->began;
        t->began += t->copy_seconds;
        char *buffers = route == ROUTE_STAGED ? room->staging : room->messages;
        latch_error(failure, post_messages(t, comm, l, buffers, w->message_room));
        t->stage = ROUND_SENDING;
    }
    if (!all_have_completed(t, failure))
        return BLOCKED;
    /* In a call, some channels copy while others send, so only the slower of the two counts. */
    double seconds = fmax(t->copy_seconds, seconds_now() - t->began);
    t->seconds[route] = t->round < GPU_ROUTES ? seconds : fmin(seconds, t->seconds[route]);
    t->round++;
    t->stage = ROUND_TO_START;
    return MOVED;
}
