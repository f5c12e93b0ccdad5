/* A call is a reduction and its plan, as a resumable object. It unfolds into passes: the last
 * partial block if a codec runs, and then the body, or a feeding pass and the codec's rounds. */
#ifndef ENGINE_CALL_H
#define ENGINE_CALL_H

#include "src/base/progress.h"
#include "src/engine/pass.h"

/* What NCCL leaves of the body's passes. */
typedef enum body_form {
    BODY_PIPELINED,   /* one pass, with all stages overlapped */
    BODY_ALTERNATING, /* for each window of fragments, a pass for each stage */
    BODY_UNDIVIDED    /* NCCL's own allreduce, then any scaling */
} body_form;

typedef struct plan {
    codec_choice codec;   /* "none" unless a codec runs */
    const char *bypassed; /* why a permitted one does not */
    const schedule *schedule;
    const layout *with_servers; /* if not NULL, summation servers own part of the body */
    size_t message_bytes;       /* that its passes aim at; 0 leaves it to the space */
    double predicted_seconds;
    space *space;
    struct node_link *node;
    bool staged;
    bool exclusive; /* no two passes may overlap */
    body_form body;
} plan;

typedef struct call call;

struct call {
    reduction what;
    plan plan;
    overflow_risk risk;
    uint64_t seed;
    codec_call rounds; /* its cut is always set; the rest, for a codec that has rounds */
    work_account account;
    feeding feed; /* the name's state, if `feeds` */
    bool feeds;   /* the same on all ranks, though some may hold no state */
    int priority;

    /* For what is not a plain allreduce: stands in for call_unfold. On all ranks it must make
     * passes with as many fragments, and set `status` alike. */
    progress (*unfold)(call *c, const pipeline *team);
    bool one_way;      /* one rank may finish it before another has started all its fragments */
    hvd_status status; /* a failure that is not final */

    size_t passes_begun;
    enum { ROUND_TO_ASK, ROUND_COMING, NO_MORE_ROUNDS } asked;
    codec_round round;
    pass dealing; /* the current pass, from `first_fragment` on still to deal */
    pass tail;    /* only while the call shares a row */

    /* The engine's. */
    enum { CALL_UNSEEN, CALL_SMALL, CALL_LARGE } size;
    int fragments_live;
    uint64_t position; /* it joins the queue after at most this many rows */
    bool ends_batch;
    bool dealt; /* all its fragments have been started */
    call *next;
};

/* Makes the next pass `dealing`. BLOCKED while that has to wait; DONE if there is none. */
progress call_unfold(call *c, const pipeline *team);

/* Whether the call can share a row with others. If so, it is all in `tail` and `dealing`. */
bool call_unfold_small(call *c, const pipeline *team);

/* The body as one pass. */
pass call_body(call *c, const pipeline *team);

#endif
