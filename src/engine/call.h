/* A call is a reduction and its plan, as a resumable object. It unfolds into passes: the codec's
 * opening rounds, the last partial block if a codec runs, and the body. */
#ifndef ENGINE_CALL_H
#define ENGINE_CALL_H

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
    space *space;
    struct node_link *node;
    bool staged;
    bool exclusive; /* no two passes may overlap */
    body_form body;
} plan;

typedef struct call {
    reduction what;
    plan plan;
    uint64_t seed;

    /* The engine's. */
    float shared[CODEC_SHARED];
    size_t passes_begun;
    int fragments_live;
    bool dealt; /* all its fragments have been started */
    struct call *next;
} call;

static inline bool call_done(const call *c)
{
    return c->dealt && c->fragments_live == 0;
}

/* What a context lends every call: opening rounds run in host memory. */
typedef struct host_means {
    space *space;
    struct node_link *node;
} host_means;

/* The index-th pass, or false if there are no more. */
bool call_pass(call *c, size_t index, const crew *team, host_means host, pass *out);
/* The local work ahead of the index-th pass, once all before it are complete. */
void call_prepare(call *c, size_t index);
/* The body as one pass. */
pass call_body(const call *c, const crew *team);

#endif
