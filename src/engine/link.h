/* A node link is how the ranks of a node hand pieces to a channel's leader, and get the results
 * back. There is one through shared memory, and one through NCCL.
 *
 * Every rank of the node brings each channel's pieces in the same order, empty ones too. gather and
 * broadcast are called again until they are DONE, and only while the channel's queue is idle. */
#ifndef ENGINE_LINK_H
#define ENGINE_LINK_H

#include "src/base/progress.h"
#include "src/engine/pass.h"

enum { MAX_FUSED = 32 }; /* small passes in one row, which then share its messages and launches */

/* The piece that a channel is working on. In a fused row it is one of a list that travels as one.
 */
typedef struct piece {
    struct piece *next;
    const pass *pass;
    int channel;
    bool leads; /* this rank is the channel's leader */
    size_t first, count;
    const char *input;
    char *output;
    uint64_t sequence; /* an ordered link serves rows in the order of these numbers */

    /* What the node contributes. At first that is this rank's input. After the gather, a leader has
     * the other ranks' too. */
    operand own, others;
    int other_count;
    size_t other_stride;
    bool borrowed; /* `others` is the link's memory, until it is released */
    feeding state; /* at `first`; only for a leader, in a pass that has any */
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

typedef struct node_link node_link;
struct node_link {
    const char *name;
    size_t piece_bytes; /* the most that it carries at once */
    bool ordered;       /* all ranks must use it in one order, one piece at a time */
    progress (*gather)(node_link *link, piece *p);
    /* The leader has finished reading what it borrowed. */
    void (*release)(node_link *link, const piece *p);
    /* Copies the leader's output to everyone's. */
    progress (*broadcast)(node_link *link, piece *p);
};

#endif
