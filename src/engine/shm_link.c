#include "src/engine/shm_link.h"

#include "src/engine/batch.h"
#include "src/net/bootstrap.h"
#include "src/net/exchange.h"
#include "src/net/library.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { SLOT_BYTES = GROUP_BLOCKS * BLOCK * sizeof(double), PAGE = 4096 };

/* `written` counts the pieces that a rank has put in its slot. The leader's `read` counts the
 * rounds of inputs that it has used, and another rank's counts the results that it has fetched. A
 * rank writes its slot again only once the other side's `read` has caught up with its `written`. */
typedef struct slot_flags {
    _Alignas(128) atomic_uint written;
    atomic_uint read;
} slot_flags;

static int slot_count(const shm_link *s)
{
    return s->pipeline.layout->local_size;
}

static int own_slot(const shm_link *s, int channel)
{
    return (s->pipeline.layout->local_rank - pipeline_leader(&s->pipeline, channel) +
            slot_count(s)) %
           slot_count(s);
}

static size_t whole_pages(size_t bytes)
{
    return (bytes + PAGE - 1) / PAGE * PAGE;
}

/* The segment holds the flags, then the outboxes, and then the slots. */
static size_t flags_bytes(const shm_link *s)
{
    return whole_pages(sizeof(slot_flags) * pipeline_channels(&s->pipeline) * slot_count(s));
}

/* Those of one rank. The shallowest pipeline is the last resort where memory is short, and has
 * none. */
static size_t outbox_bytes(const shm_link *s)
{
    bool has_some = s->pipeline.layout->nodes == 1 && s->pipeline.depth > 1;
    return has_some ? sizeof(outbox) * exchange_outboxes(slot_count(s)) : 0;
}

static size_t slot_offset(const shm_link *s, int channel, int number)
{
    return flags_bytes(s) + whole_pages(outbox_bytes(s) * slot_count(s)) +
           (size_t)SLOT_BYTES * (channel * slot_count(s) + number);
}

static slot_flags *flags_of(const shm_link *s, int channel)
{
    return (slot_flags *)s->segment.memory + channel * slot_count(s);
}

static char *slot(const shm_link *s, const piece *p, int number)
{
    return s->slots[p->channel] + s->link.piece_bytes * (size_t)number + p->pass->scratch_offset;
}

static unsigned load(atomic_uint *count)
{
    return atomic_load_explicit(count, memory_order_acquire);
}

static void increment(atomic_uint *count)
{
    atomic_store_explicit(count, load(count) + 1, memory_order_release);
}

typedef enum copy_kind { WRITE_INPUT, WRITE_RESULT, READ_RESULT } copy_kind;

/* A GPU's copies run later than they are queued, so this is invoked twice. The first time it queues
 * the copies. The second, once they have run, it tells the other side by raising `count`. */
static progress copy_then_signal(shm_link *s, const piece *first, copy_kind kind,
                                 atomic_uint *count)
{
    s->copying[first->channel] = !s->copying[first->channel];
    if (!s->copying[first->channel]) {
        increment(count);
        return DONE;
    }
    batch copies;
    batch_open(&copies, pass_executor(first->pass), first->channel);
    EACH_PIECE (p, first) {
        size_t bytes = p->count * element_size(p->pass->what.type);
        char *mine = slot(s, p, own_slot(s, p->channel));
        const char *leaving = kind == WRITE_INPUT ? p->input : p->output;
        if (kind == READ_RESULT)
            batch_copy(&copies, p->output, slot(s, p, 0), bytes);
        else if (!executor_is_gpu(pass_executor(p->pass)) && bytes > 0)
            slot_write(&s->writers[p->channel], mine, leaving, bytes);
        else
            batch_copy(&copies, mine, leaving, bytes);
    }
    batch_flush(&copies);
    return MOVED;
}

static progress gather(node_link *link, piece *p)
{
    shm_link *s = (shm_link *)link;
    if (pieces_are_empty(p) || slot_count(s) == 1)
        return DONE;
    slot_flags *all = flags_of(s, p->channel), *leader = &all[0];
    if (!p->leads) {
        int number = own_slot(s, p->channel);
        if (load(&leader->read) != load(&all[number].written))
            return BLOCKED;
        return copy_then_signal(s, p, WRITE_INPUT, &all[number].written);
    }
    for (int number = 1; number < slot_count(s); number++)
        if (load(&all[number].written) == load(&leader->read))
            return BLOCKED;
    EACH_PIECE (each, p) {
        each->others =
            (operand){slot(s, each, 1), each->contribution.kind, each->contribution.scale};
        each->other_count = slot_count(s) - 1;
        each->other_stride = link->piece_bytes;
    }
    p->borrowed = true;
    return DONE;
}

static void release(node_link *link, const piece *p)
{
    increment(&flags_of((shm_link *)link, p->channel)[0].read);
}

static progress broadcast(node_link *link, piece *p)
{
    shm_link *s = (shm_link *)link;
    if (pieces_are_empty(p) || slot_count(s) == 1)
        return DONE;
    slot_flags *all = flags_of(s, p->channel), *leader = &all[0];
    if (!p->leads) {
        int number = own_slot(s, p->channel);
        if (load(&leader->written) == load(&all[number].read))
            return BLOCKED;
        return copy_then_signal(s, p, READ_RESULT, &all[number].read);
    }
    for (int number = 1; number < slot_count(s); number++)
        if (load(&all[number].read) != load(&leader->written))
            return BLOCKED;
    return copy_then_signal(s, p, WRITE_RESULT, &leader->written);
}

static bool reserve_own_slots(const shm_link *s, char why[SEGMENT_WHY])
{
    bool reserved = s->segment.memory && segment_reserve(&s->segment, 0, flags_bytes(s), why);
    if (reserved && outbox_bytes(s) > 0)
        reserved = segment_reserve(
            &s->segment, flags_bytes(s) + outbox_bytes(s) * s->pipeline.layout->local_rank,
            outbox_bytes(s), why);
    for (int channel = 0; reserved && channel < pipeline_channels(&s->pipeline); channel++)
        reserved = segment_reserve(&s->segment, slot_offset(s, channel, own_slot(s, channel)),
                                   SLOT_BYTES, why);
    return reserved;
}

/* No name is left behind, and a rank that gets no memory has no error. */
static hvd_status map_segment(segment *s, net_comm node, size_t bytes, char why[SEGMENT_WHY])
{
    char name[SEGMENT_NAME] = "";
    if (node.rank == 0)
        *s = segment_create(bytes, name, why);
    hvd_status status = net_broadcast(node, name, sizeof name, 0);
    if (status == HVD_OK && node.rank != 0 && name[0])
        *s = segment_attach(bytes, name, why);
    if (status == HVD_OK)
        status = net_barrier(node);
    if (node.rank == 0 && name[0])
        segment_unlink(name);
    return status;
}

shm_link shm_link_seen_from(const shm_link *s, char *address)
{
    shm_link seen = {.link = s->link, .pipeline = s->pipeline, .segment = s->segment};
    for (int channel = 0; address && channel < pipeline_channels(&s->pipeline); channel++)
        seen.slots[channel] = address + slot_offset(s, channel, 0);
    return seen;
}

static hvd_status tell_obstacle(net_comm comm, int teller, const char *why,
                                char obstacle[SHM_OBSTACLE])
{
    char host[NET_TEXT] = "";
    memset(obstacle, 0, SHM_OBSTACLE);
    if (comm.rank == teller && *why) {
        net_host_name(host);
        snprintf(obstacle, SHM_OBSTACLE, "on %.64s, %s", host, why);
    }
    return net_broadcast(comm, obstacle, SHM_OBSTACLE, teller);
}

hvd_status shm_link_open(shm_link *s, net_comm comm, net_comm node, pipeline p, size_t most_bytes,
                         bool *opened, char obstacle[SHM_OBSTACLE])
{
    *s = (shm_link){.link = {"shared memory", SLOT_BYTES, false, gather, release, broadcast},
                    .pipeline = p};
    size_t bytes = slot_offset(s, pipeline_channels(&p), 0);
    char why[SEGMENT_WHY] = "";
    if (slot_count(s) > 1 && bytes <= most_bytes)
        TRY(map_segment(&s->segment, node, bytes, why));
    /* Where a node's first rank fails, the others have no cause of their own to give. */
    int first_without = slot_count(s) == 1 || reserve_own_slots(s, why) ? INT_MAX : comm.rank;
    TRY(net_allreduce(comm, &first_without, 1, NET_INT_MIN));
    *opened = first_without == INT_MAX;
    if (*opened) {
        *s = shm_link_seen_from(s, s->segment.memory);
        return HVD_OK;
    }
    /* A smaller try must find these pages free again. */
    shm_link_close(s);
    TRY(net_barrier(comm));
    return tell_obstacle(comm, first_without, why, obstacle);
}

outbox *shm_link_outboxes(const shm_link *s)
{
    return s->segment.memory && outbox_bytes(s) > 0 ? (outbox *)(s->segment.memory + flags_bytes(s))
                                                    : NULL;
}

void shm_link_close(shm_link *s)
{
    segment_unmap(&s->segment);
}
