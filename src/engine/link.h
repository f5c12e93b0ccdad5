/* How the ranks of a node hand pieces to a channel's driver, and get the results back.
 *
 * Every rank of the node brings each channel's pieces in the same order, empty ones too. gather and
 * share are called again until they are DONE, and only while the channel's queue is idle. */
#ifndef ENGINE_LINK_H
#define ENGINE_LINK_H

#include "src/base/progress.h"
#include "src/engine/pass.h"

/* The piece that a channel is working on; in a shared row, one of several that travel as one. */
typedef struct piece {
    struct piece *next;
    const pass *pass;
    int channel;
    bool drives;
    size_t first, count;
    const char *input;
    char *output;
    uint64_t ticket; /* an ordered link serves rows in the order of their tickets */

    /* What the node contributes: at first this rank's input; for a driver, after gather, all. */
    operand own, others;
    int other_count;
    size_t other_stride;
    bool borrowed; /* the link's memory, until it is released */

    feeding state; /* at `first`; only for a driver, in a pass that has any */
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
    bool ordered;       /* it then takes one piece at a time */
    progress (*gather)(node_link *link, piece *p);
    /* The driver has finished reading what it borrowed. */
    void (*release)(node_link *link, const piece *p);
    /* Copies the driver's output to everyone's. */
    progress (*share)(node_link *link, piece *p);
};

#endif
