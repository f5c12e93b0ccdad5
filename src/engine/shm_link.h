/* The node link through shared memory, for host and device buffers alike.
 *
 * Each channel has a slot per rank, which only that rank writes. Seat 0 is the driver's, and holds
 * results; the others hold the helpers' inputs. */
#ifndef ENGINE_SHM_LINK_H
#define ENGINE_SHM_LINK_H

#include "src/engine/link.h"
#include "src/shm/segment.h"
#include "src/shm/slot_writer.h"

typedef struct shm_link {
    node_link link;
    pipeline pipeline;
    segment segment;
    bool copying[MAX_CHANNELS]; /* a copy is queued, and the other side not yet told */
    slot_writer writers[MAX_CHANNELS];
} shm_link;

/* Collective over `comm`, and blocking; `node` is this node's part of it. *opened says, the same on
 * all ranks, whether every node got its memory, using at most `most_bytes`. */
hvd_status shm_link_open(shm_link *s, MPI_Comm comm, MPI_Comm node, pipeline c, size_t most_bytes,
                         bool *opened);
/* Safe on a zeroed link. */
void shm_link_close(shm_link *s);

#endif
