/* A pass is one run of one schedule over one buffer, with one way of merging.
 *
 * The buffer is cut into slices, and each slice into the schedule's parts, on block bounds. A part
 * is cut into pieces, each of which fills one message. Fragment f is the f-th piece of every part.
 * A piece holds whole groups, so its size never changes a result. */
#ifndef ENGINE_PASS_H
#define ENGINE_PASS_H

#include "collectives/served.h"
#include "src/engine/workspace.h"

struct node_link;

/* Among more nodes than this, a small pass that the tuner has not seen goes by the tree. */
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

/* The way that the bytes take. */
typedef struct route {
    const schedule *schedule; /* between nodes */
    size_t message_bytes;     /* to aim at; 0 leaves it to the workspace */
    workspace *workspace;
    struct node_link *link; /* within a node; NULL if every rank acts as a node */
    bool staged;            /* messages go through pinned host memory */
} route;

/* How messages are encoded. A zeroed one sends the values as they are. */
typedef struct coding {
    codec_format format; /* without a codec, the pass merges exactly */
    const codec *packer; /* shrinks the messages of an exact merge, or is NULL */
    bool on_grid;        /* each node's contribution is rounded, and sums are float64 */
    double grid;         /* it is rounded to a multiple of this, or if that is 0, not at all */
    double slack;        /* the most by which this can make a result overflow */
    overflow_risk risk;
    const void *shared; /* what the codec's earlier rounds have agreed, such as a scale */
    uint64_t seed, use;
} coding;

/* Where a node's contribution comes from. */
typedef struct source {
    enum {
        FROM_INPUTS,
        FROM_FEED,    /* the inputs, with the name's residual and momentum added */
        FROM_RESIDUAL /* an earlier pass has left it there */
    } origin;
    feeding feed;
    bool feedback;   /* the residual keeps what is dropped; otherwise it is sent, and cleared */
    double deferred; /* with feedback, the share of the residual that stays for later calls */
    slicing state_slicing; /* the slices that the name's state is laid out in */
    size_t offset;         /* of the pass's first element in the call's buffer */
} source;

/* A run of elements in the caller's buffers. A side that this rank lacks is NULL. */
typedef struct portion {
    const char *input;
    char *output;
    size_t count;
} portion;

/* Where the parts are, in any collective but an allreduce, which leaves this zeroed. The pass's
 * reduction then has no buffers, and its count is that of the longest portion of any rank. */
typedef struct placement {
    const portion *portions; /* the parts of each slice in turn */
    /* How much of each portion the pass takes, since a codec needs whole blocks. */
    enum { WHOLE_PORTIONS, THEIR_BLOCKS, THEIR_TAILS } extent;
    bool copies; /* nothing is added, because each portion has one sender */
    int root;    /* the node that is the schedule's member 0 */
    /* If this is not NULL the pass is flat: it goes straight from rank to rank, by this pipeline,
     * in which each rank is a node. */
    const pipeline *flat;
} placement;

/* The part that summation servers take. Without them this is zeroed. */
typedef struct serving {
    const layout *nodes; /* the workers' nodes, and then the servers' */
    service counts;
    /* The rest is for a server's own pass. */
    const char *zeros; /* these stand in for each piece's input */
    char *result;
    bool narrow_inputs;
} serving;

/* How the buffer is cut, which pass_cut works out. */
typedef struct pass_shape {
    int slices, parts;
    size_t piece_elements;
    /* The fragments that are left. The engine advances the next as it starts them, and in a row's
     * copy of the pass, it is the one that the row runs. */
    size_t next_fragment, end_fragment;
} pass_shape;

/* Which phases of each step a pass runs. An allreduce runs all, unless NCCL's have to be kept apart
 * from MPI's. Passes that run only some leave their results in the output buffer. */
enum { WITH_GATHER = 1, WITH_NETWORK = 2, WITH_BROADCAST = 4, WITH_ALL = 7 };

/* What a call's passes have cost so far. */
typedef struct counters {
    const char *name; /* of the call, for the timeline */
    uint64_t wire_bytes;
    double work_seconds;
} counters;

typedef struct pass {
    reduction what;
    source source;
    coding coding;
    route route;
    placement placement;
    serving serving;
    pass_shape shape;
    counters *counters;

    unsigned phases_run;
    bool undivided;        /* it has one slice, which every rank of the only node leads */
    bool fenced;           /* it waits for all passes before it */
    size_t scratch_offset; /* where its pieces start in the scratch of a fused row, in bytes */
} pass;

enum { MAX_FUSED = 32 }; /* small passes in one row, which then share its messages and launches */

/* A piece, with what a channel knows of it during one step. In a fused row it is one of a list that
 * travels as one. */
typedef struct piece {
    struct piece *next;
    const pass *pass;
    int channel;
    bool leads;           /* this rank is the channel's leader */
    size_t offset, count; /* in elements */
    const char *input;
    char *output;
    uint64_t sequence; /* an ordered link serves rows in the order of these numbers */

    /* `contribution` starts as this rank's input, and the gather gives a leader the `others`. For a
     * codec, sum_node adds those in, and points `contribution` at the sum. An operand is an
     * address, a type and a factor. */
    operand contribution, others;
    int other_count;
    size_t other_stride;
    bool borrowed; /* `others` is the link's memory, until it is released */
    feeding state; /* at `offset`; only for a leader, in a pass that has any */
    int terms;     /* how many nodes' data the step's sum holds */
} piece;

#define EACH_PIECE(each, first) \
    for (__typeof__(&*(first)) each = (first); each; (each) = (each)->next)

static inline bool pieces_are_empty(const piece *first)
{
    EACH_PIECE (p, first)
        if (p->count > 0)
            return false;
    return true;
}

/* The room for a row's pieces. */
size_t pass_room(const pass *p, const pipeline *pipe);
/* Cuts it into slices, parts and fragments, by its other fields. */
void pass_cut(pass *p, const pipeline *pipe);

/* The elements of one piece, which may be none. */
span pass_piece_span(const pass *p, int slice, int part, size_t fragment);
/* Where the piece is in the caller's memory; `of` is what pass_piece_span gave. */
portion pass_place(const pass *p, int slice, int part, span of);

/* The type in which the pass adds. */
static inline element pass_wide(const pass *p)
{
    return p->coding.on_grid ? HVD_FLOAT64 : element_wide(p->what.type, p->what.op);
}

/* Whether the size of its messages depends on the data. */
static inline bool pass_varies(const pass *p)
{
    return extras_of(p->coding.format.codec)->varies;
}

static inline const executor *pass_executor(const pass *p)
{
    return &p->route.workspace->executor;
}

/* The state from element `first` on, which lies in `slice`. */
feeding pass_state_at(const pass *p, int slice, size_t first);
/* The most bytes that one of its pieces takes in scratch, and in a message. */
size_t pass_scratch_bytes(const pass *p);
size_t pass_largest_message(const pass *p, const pipeline *pipe);

#endif
