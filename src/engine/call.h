/* A call is a reduction and its plan, as an object that the engine advances a little at a time.
 *
 * It unfolds into passes. If a codec runs, the first is the tail: the last, partial block, which
 * goes exact. Then comes the body, or for a codec of several rounds, a feeding pass and a pass for
 * each round. */
#ifndef ENGINE_CALL_H
#define ENGINE_CALL_H

#include "src/base/progress.h"
#include "src/engine/pass.h"

/* How the body is run. Only NCCL needs the last two. */
typedef enum body_form {
    BODY_PIPELINED,   /* one pass, with all phases overlapped */
    BODY_ALTERNATING, /* for each window of fragments, a pass for each phase */
    BODY_UNDIVIDED    /* NCCL's own allreduce, then any scaling */
} body_form;

typedef struct plan {
    codec_choice codec;   /* "none" unless a codec runs */
    const char *bypassed; /* why the one that the caller asked for does not, or NULL */
    route route;
    const layout *with_servers; /* if not NULL, summation servers own part of the body */
    bool exclusive;             /* no two passes may overlap */
    body_form body;
    double predicted_seconds;
} plan;

typedef struct call call;
struct call {
    /* The engine's user fills these in, and zeroes the rest. */
    reduction what;
    plan plan;
    overflow_risk risk;
    double peak; /* the largest finite magnitude that a relative tolerance is a share of */
    uint64_t seed;
    /* What a codec of several rounds is told of the call. Every call uses two of its fields: `cut`,
     * which is the buffer's slices, and `use`, which counts the earlier calls under this name. */
    codec_call for_codec;
    feeding feed;    /* the name's residual and momentum */
    bool adds_state; /* that to the inputs; the same on all ranks, though some may hold none */
    int priority;
    /* Any collective but an allreduce has this in place of call_unfold. On all ranks it must make
     * passes with as many fragments, and set `status` alike. */
    progress (*unfold)(call *c, const pipeline *p);
    bool one_way; /* one rank may finish it before another has started all its fragments */
    bool copies;  /* it adds nothing, so no value is rounded by more than one node */

    counters counters;
    hvd_status status; /* an error that fails this call, but not the communicator */

    /* How far it has unfolded. */
    size_t passes_begun;
    enum { ROUND_TO_ASK, ROUND_COMING, NO_MORE_ROUNDS } asked;
    codec_round round;
    pass current; /* its fragments from `next_fragment` on are still to start */
    pass tail;    /* only for a call in a fused row */

    /* Its place in the engine. */
    enum { CALL_UNSEEN, CALL_SMALL, CALL_LARGE } size;
    int fragments_live;
    uint64_t position; /* it joins the queue after at most this many rows */
    bool ends_batch;
    bool all_fragments_started;
    call *next;
};

/* Makes the next pass `current`. BLOCKED while that has to wait; DONE if there is none. */
progress call_unfold(call *c, const pipeline *p);
/* Whether the call can be fused with others in one row. If so, it is all in `tail` and `current`.
 */
bool call_unfold_small(call *c, const pipeline *p);
/* The body as one pass. */
pass call_body(call *c, const pipeline *p);

#endif
