#include "src/engine/queue.h"

/* How far ahead a horizon is, in depths of the pipeline. One that is too near stops the rows while
 * the ranks negotiate, and one that is too far keeps an urgent call waiting. */
enum { NEAR = 1, FAR = 4 };

void call_list_append(call_list *list, call *c)
{
    c->next = NULL;
    *(list->first ? &list->last->next : &list->first) = c;
    list->last = c;
}

call *call_list_take(call_list *list)
{
    call *c = list->first;
    if (c)
        list->first = c->next;
    return c;
}

uint64_t queue_hold(queue *q, int priority, int depth)
{
    int reach = FAR;
    const call_list *lists[] = {&q->ready, &q->pending};
    for (int i = 0; i < 2; i++) {
        for (const call *c = lists[i]->first; c; c = c->next) {
            /* Another rank may finish such a call and go to sleep. It would then not negotiate, and
             * this rank would stay at its horizon for ever. */
            if (c->one_way)
                return q->horizon = NO_HORIZON;
            reach = c->priority < priority ? NEAR : reach;
        }
    }
    return q->horizon = q->rows_started + (uint64_t)reach * (uint64_t)depth;
}

void queue_admit(queue *q, call_list batch, uint64_t position)
{
    q->horizon = NO_HORIZON;
    if (!batch.first)
        return;
    for (call *c = q->pending.first; c; c = c->next)
        c->position = c->position < position ? c->position : position;
    for (call *c; (c = call_list_take(&batch));) {
        c->position = position;
        c->ends_batch = !batch.first;
        call_list_append(&q->pending, c);
    }
}

/* The call goes behind all others of its own priority. */
static void insert(call_list *list, call *c)
{
    if (!list->first || c->priority <= list->last->priority) {
        call_list_append(list, c);
        return;
    }
    call **link = &list->first;
    while ((*link)->priority >= c->priority)
        link = &(*link)->next;
    /* What is overtaken has to pass its fence again. */
    (*link)->current.fenced |= (*link)->plan.exclusive;
    c->next = *link;
    *link = c;
}

bool queue_advance(queue *q)
{
    bool moved = false;
    bool starved = !q->ready.first;
    while (q->pending.first && (starved || q->pending.first->position <= q->rows_started)) {
        call *c = call_list_take(&q->pending);
        insert(&q->ready, c);
        starved &= !c->ends_batch;
        moved = true;
    }
    return moved;
}
