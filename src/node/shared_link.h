/* The node link through shared memory, for host and device buffers alike.
 *
 * Each track has a slot per rank, which only that rank writes. Seat 0 is the driver's, and holds
 * results; the others hold the helpers' inputs. */
#ifndef NODE_SHARED_LINK_H
#define NODE_SHARED_LINK_H

#include "src/node/link.h"
#include "src/node/segment.h"
#include "src/node/slot_writer.h"

typedef struct shared_link {
    node_link link;
    crew crew;
    segment segment;
    bool copying[MOST_TRACKS]; /* a copy is queued, and the other side not yet told */
    slot_writer writers[MOST_TRACKS];
} shared_link;

/* Collective over `comm`, and blocking; `node` is this node's part of it. *opened says, the same on
 * all ranks, whether every node got its memory, using at most `most_bytes`. */
hvd_status shared_link_open(shared_link *s, MPI_Comm comm, MPI_Comm node, crew c, size_t most_bytes,
                            bool *opened);
/* Safe on a zeroed link. */
void shared_link_close(shared_link *s);

#endif
