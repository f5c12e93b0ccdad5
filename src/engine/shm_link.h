/* The node link through memory that the ranks share, on the host or on their GPUs.
 *
 * Each channel has a slot for each rank, which only that rank writes. Slot 0 is the leader's, and
 * holds results. The others hold the other ranks' inputs. The flags that say whose turn it is are
 * always on the host, so no kernel ever waits for another rank. */
#ifndef ENGINE_SHM_LINK_H
#define ENGINE_SHM_LINK_H

#include "src/engine/link.h"
#include "src/net/net.h"
#include "src/net/outbox.h"
#include "src/shm/segment.h"
#include "src/shm/slot_writer.h"

typedef struct shm_link {
    node_link link;
    pipeline pipeline;
    segment segment;
    char *slots[MAX_CHANNELS];  /* each channel's first; the others follow, piece_bytes apart */
    bool copying[MAX_CHANNELS]; /* a copy is queued, and the other side has not been told */
    slot_writer writers[MAX_CHANNELS];
} shm_link;

enum { SHM_OBSTACLE = SEGMENT_WHY + 80 };

/* Collective over `comm`, and blocking; `node` is this node's part of it. *opened is the same on
 * all ranks, and says whether every node got its memory, using at most `most_bytes`. If not,
 * `obstacle` names a host and the cause, or is empty where the cause is that limit. */
hvd_status shm_link_open(shm_link *s, net_comm comm, net_comm node, pipeline p, size_t most_bytes,
                         bool *opened, char obstacle[SHM_OBSTACLE]);
/* The same link for a GPU that finds the segment at `address`. The two take turns by the same
 * flags, and the copy needs no closing. */
shm_link shm_link_seen_from(const shm_link *s, char *address);
/* For the exchange. NULL unless the link is open, this node has all ranks, and memory is not short.
 */
outbox *shm_link_outboxes(const shm_link *s);
/* Safe on a zeroed link. */
void shm_link_close(shm_link *s);

#endif
