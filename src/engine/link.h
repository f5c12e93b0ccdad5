/* A node link is how the ranks of a node hand pieces to a channel's leader, and get the results
 * back. There is one through shared memory, and one through NCCL.
 *
 * Every rank of the node brings each channel's pieces in the same order, empty ones too. gather and
 * broadcast are called again until they are DONE, and only while the channel's queue is idle. */
#ifndef ENGINE_LINK_H
#define ENGINE_LINK_H

#include "src/base/progress.h"
#include "src/engine/pass.h"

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
