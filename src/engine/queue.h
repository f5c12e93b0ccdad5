/* The order in which calls get rows. It must be the same on every rank, though the ranks learn the
 * outcome of a negotiation at different times.
 *
 * So before it negotiates, each rank names a horizon: a count of rows a little ahead of those that
 * it has started. It starts none beyond that until it has the outcome, which holds the largest
 * horizon of any rank. The batch of agreed calls waits in `pending` until that many rows have
 * started, or the queue is empty, and then joins the queue by priority. */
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
    call_list ready; /* the first is the one whose fragments are being started */
    call_list pending;
    uint64_t rows_started, horizon;
} queue;

/* Names this rank's horizon for a batch of at most this priority, and holds the queue there. */
uint64_t queue_hold(queue *q, int priority, int depth);
/* Ends the hold. The batch may be empty. */
void queue_admit(queue *q, call_list batch, uint64_t position);

/* Lets in the calls that are due, and says whether there were any. This is for between rows, and
 * not for while the queue is held. */
bool queue_advance(queue *q);

static inline bool queue_is_held(const queue *q)
{
    return q->rows_started >= q->horizon;
}

#endif
