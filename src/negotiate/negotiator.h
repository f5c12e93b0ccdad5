/* The negotiator finds the calls that all ranks have made, and puts them in one order.
 *
 * It works in cycles. In each, every rank proposes the calls that it has, and one exchange merges
 * the proposals into the same decision on every rank, so no rank is a bottleneck. A rank begins a
 * cycle when it has a new call, and takes part in one that another rank has begun. A program that
 * makes only blocking calls has one cycle for each. */
#ifndef NEGOTIATE_NEGOTIATOR_H
#define NEGOTIATE_NEGOTIATOR_H

#include "src/negotiate/proposal.h"

/* Blocking calls match by order, and the others by a key, which is never this one. */
enum { BLOCKING_KEY = 0 };

/* The data of a small call, which is reduced in the proposal itself. */
typedef struct eager_data {
    operand input;
    size_t count; /* 0 if there is none */
    element wide;
    hvd_op op;
} eager_data;

/* All that the negotiator knows of a call. */
typedef struct announcement {
    entry entry;        /* with the call's key */
    uint64_t signature; /* which must be equal on all ranks */
    enum {
        ROLE_ORDINARY,
        ROLE_JOIN,    /* this rank will agree to any call of the others, until all have joined */
        ROLE_SHUTDOWN /* it is matched only after every other call that all ranks have made */
    } role;
    enum {
        CALL_UNREADY, /* its input is still being computed, so it is not proposed yet */
        CALL_WAITING,
        CALL_MATCHED
    } state;
    int priority;
    bool may_overflow;
    eager_data eager;
} announcement;

/* A call that all ranks have made, or that all have made which have not joined. */
typedef struct match {
    uint64_t key;
    announcement *local; /* this rank's call, or NULL if it has joined */
    bool mismatched;     /* the signatures differ */
    const void *reduced; /* the data of an eager call, until the cycle ends */
} match;

typedef struct negotiator {
    exchange *exchange;
    lane_set lanes;
    announcement *blocking; /* until it is matched */
    table unmatched;        /* the asynchronous calls */
    cache cache;

    enum { NEGOTIATOR_IDLE, NEGOTIATOR_EXCHANGING, NEGOTIATOR_DECIDED } phase;
    bool has_news;     /* since this rank's latest proposal */
    uint64_t next_key; /* with which the next proposal's list starts */
    bool joined, closed;
    int last_joined;

    uint64_t sent_before; /* by the exchange, when the latest cycle began */
    uint64_t sent_bytes;  /* for the latest cycle, once it is decided */
    size_t cursor;        /* in the decision */
    _Alignas(16) unsigned char decision[PROPOSAL_BYTES];
} negotiator;

/* `n` must be zeroed. It uses the exchange only from a proposal to its decision. */
void negotiator_open(negotiator *n, exchange *e, lane_set lanes);

/* The announcement, which is unready or waiting, must stay where it is until it is matched. */
void negotiator_add(negotiator *n, announcement *a);
void negotiator_set_ready(negotiator *n, announcement *a);
/* Gives up a call, unless it has been matched. This is for a communicator that is ending. */
void negotiator_remove(negotiator *n, announcement *a);

/* Once the ranks have agreed to shut down. No further cycle begins. */
void negotiator_close(negotiator *n);

/* ---- A cycle, in the order of its steps ---------------------------------------------------- */

/* Whether to begin one. A rank with no call of its own joins another rank's only if it `listens`.
 */
bool negotiator_should_propose(negotiator *n, bool listens);
/* Whether this rank has an unmatched call, and the highest priority of those that are ready. */
bool negotiator_has_calls(const negotiator *n, int *priority);
void negotiator_propose(negotiator *n, uint64_t horizon, int link_shift);
/* Never blocks. The cycle has its decision when this is DONE. */
progress negotiator_progress(negotiator *n);
/* The decision's calls in turn, in the same order on all ranks. False after the last. */
bool negotiator_next_match(negotiator *n, match *out);
/* Lets the next call with this key and signature be announced by one bit. All ranks must do this
 * alike. */
void negotiator_remember(negotiator *n, uint64_t key, uint64_t signature);
void negotiator_end_cycle(negotiator *n);

/* A whole cycle for an ordinary blocking call that has not been added, on a negotiator at rest. If
 * it ends at once and has decided nothing but that call, this gives the decision. Otherwise add the
 * call, and go on with negotiator_progress. */
const proposal *negotiator_try_alone(negotiator *n, const announcement *a, int link_shift);

/* ---- Questions ----------------------------------------------------------------------------- */

/* Whether it has no call, and nothing to carry over from earlier cycles. */
static inline bool negotiator_is_at_rest(const negotiator *n)
{
    return n->phase == NEGOTIATOR_IDLE && !n->blocking && n->unmatched.count == 0 &&
           n->next_key == 0 && !n->joined && !n->closed;
}

/* Whether a cycle has its decision, and has not been ended. */
static inline bool negotiator_has_decided(const negotiator *n)
{
    return n->phase == NEGOTIATOR_DECIDED;
}

/* What this rank has sent for that decision. */
static inline uint64_t negotiator_sent_bytes(const negotiator *n)
{
    return n->sent_bytes;
}

/* Whether this rank has joined, and some other rank has not. */
static inline bool negotiator_has_joined(const negotiator *n)
{
    return n->joined;
}

static inline int negotiator_last_joined(const negotiator *n)
{
    return n->last_joined;
}

static inline bool negotiator_is_closed(const negotiator *n)
{
    return n->closed;
}

static inline const proposal *negotiator_decision(const negotiator *n)
{
    return (const proposal *)n->decision;
}

#endif
