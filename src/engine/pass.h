/* A pass is one schedule run over one buffer, with one way of merging.
 *
 * The buffer is cut into slices and each slice into the schedule's parts, on block bounds. Fragment
 * f is the f-th piece of every part. A piece is whole groups, so its size never changes a result.
 */
#ifndef ENGINE_PASS_H
#define ENGINE_PASS_H

#include "collectives/served.h"
#include "src/engine/space.h"

struct node_link;

/* Among more nodes than this, a small pass that no planner has seen goes by the tree. */
enum { FEW_NODES = 4 };

/* What to compute. */
typedef struct reduction {
    const void *input;
    void *output;
    size_t count;
    hvd_type type; /* never HVD_BOOL */
    hvd_op op;
    double prescale, postscale;
    int divisor;
} reduction;

/* Makes a job end in the reduction's result. */
static inline void reduction_finish(const reduction *what, exact_job *job, void *output)
{
    job->output = output;
    job->output_kind = what->type;
    job->divisor = what->divisor;
    job->postscale = what->postscale;
}

/* A pass has all three stages, unless NCCL's have to be kept apart from MPI's. Apart, they leave
 * their results in the output buffer. */
enum { STAGE_GATHER = 1, STAGE_CROSS = 2, STAGE_SHARE = 4, ALL_STAGES = 7 };

/* Whose work a pass is. */
typedef struct work_account {
    const char *name; /* for the timeline */
    uint64_t wire_bytes;
    double work_seconds;
} work_account;

/* Where a node's contribution comes from. */
typedef enum origin {
    FROM_INPUTS,
    FROM_FEED,    /* the inputs, through the feed kernel */
    FROM_RESIDUAL /* an earlier pass has left it there */
} origin;

/* A part that has a place and a length of its own. A side that this rank lacks is NULL. */
typedef struct portion {
    const char *input;
    char *output;
    size_t count;
} portion;

/* How much of each portion a pass takes: a codec needs whole blocks. */
typedef enum extent { WHOLE_PORTIONS, THEIR_BLOCKS, THEIR_TAILS } extent;

typedef struct pass {
    work_account *account;
    reduction what;
    codec_format format; /* without a codec it merges exactly */
    const codec *packer; /* shrinks the messages of an exact merge, or is NULL */
    bool on_grid;        /* each node's contribution is rounded, and sums are float64 */
    double grid;         /* to a multiple of this, or if it is 0, not at all */
    double tolerance;    /* the most that this moves a result */
    overflow_risk risk;
    const void *shared;
    uint64_t seed, use;

    origin origin;
    feeding feed;
    bool feedback; /* the residual keeps what is dropped; otherwise it is sent, and cleared */
    slicing held;  /* the cut that the state is laid out for */
    size_t offset; /* of the pass's first element in that cut */

    const schedule *schedule;
    size_t message_bytes; /* to aim at; 0 leaves it to the space */
    space *space;
    struct node_link *node; /* NULL if every node is one rank */
    bool staged;            /* messages go through pinned host memory */
    unsigned stages;
    bool undivided; /* one slice, which every rank of the only node drives */
    bool fenced;    /* waits for all passes before it */
    bool carries;   /* nothing is added: each portion has one sender */

    /* NULL in an allreduce. Otherwise the parts of each slice in turn, and `what` has no buffers,
     * and as its count the longest portion of any rank. */
    const portion *portions;
    extent extent;
    int root;             /* the node that is the schedule's member 0 */
    const pipeline *flat; /* if not NULL, runs it in place of the engine's: a node for each rank */

    /* If not NULL, the nodes and then the summation servers, which run the served schedule. */
    const layout *with_servers;
    service service;
    struct {
        const char *zeros; /* stand in for each piece's input; NULL on a worker */
        char *result;
        bool narrow_leaves;
    } at_server;

    size_t seat; /* in a shared row, where its pieces start in the scratch, in bytes */

    int slices, parts;
    size_t piece_count;
    size_t first_fragment, end_fragment;
} pass;

/* The room for a row's pieces. */
size_t pass_room(const pass *p, const pipeline *c);

/* Cuts it into slices, parts and fragments, from its other fields. */
void pass_cut(pass *p, const pipeline *c);
/* May be empty. */
span pass_piece(const pass *p, int slice, int part, size_t fragment);
/* Where the piece is in the caller's memory; `of` is what pass_piece gave. */
portion pass_place(const pass *p, int slice, int part, span of);

static inline element pass_wide(const pass *p)
{
    return p->on_grid ? HVD_FLOAT64 : element_wide(p->what.type, p->what.op);
}

static inline bool pass_varies(const pass *p)
{
    return extras_of(p->format.codec)->varies;
}

/* The state from element `first` on, which lies in `slice`. */
feeding pass_state_at(const pass *p, int slice, size_t first);

/* The most bytes that one of its pieces takes in scratch, and in a message. */
size_t pass_seat_bytes(const pass *p);
size_t pass_largest_message(const pass *p, const pipeline *c);

#endif
