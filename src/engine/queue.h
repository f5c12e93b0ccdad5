/* The order in which calls get rows. It is the same on every rank, though ranks learn of a call at
 * different times.
 *
 * Agreed calls come in batches. A batch waits in `pending` until the queue is empty or an agreed
 * number of rows has been dealt, whichever is first, and then joins the queue by priority. To agree
 * on that number each rank names a horizon, and deals no further until it has heard the largest. */
#ifndef ENGINE_QUEUE_H
#define ENGINE_QUEUE_H

#include "src/engine/call.h"

#define NO_HORIZON UINT64_MAX

typedef struct call_list {
    call *first, *last;
} call_list;

void call_list_append(call_list *list, call *c);
/* NULL if it is empty. */
call *call_list_take(call_list *list);

typedef struct queue {
    call_list ready; /* the first is being dealt */
    call_list pending;
    uint64_t rows_dealt, horizon;
} queue;

/* Names this rank's horizon for a batch of at most this priority, and keeps to it. */
uint64_t queue_hold(queue *q, int priority, int depth);
/* Ends the hold. The batch may be empty. */
void queue_admit(queue *q, call_list batch, uint64_t position);

/* Between rows: lets in what is due, and says whether there was any. Not while it is held. */
bool queue_advance(queue *q);

static inline bool queue_is_held(const queue *q)
{
    return q->rows_dealt >= q->horizon;
}

#endif
