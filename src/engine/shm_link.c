#include "src/engine/shm_link.h"

#include "src/engine/batch.h"
#include "src/net/checked.h"

#include <stdatomic.h>

enum { SLOT_BYTES = GROUP_BLOCKS * BLOCK * sizeof(double), PAGE = 4096 };

/* How many pieces a seat's rank has written to its slot, and read from the other side's. */
typedef struct tally {
    _Alignas(128) atomic_uint written;
    atomic_uint read;
} tally;

static int seats(const shm_link *s)
{
    return s->pipeline.layout->local_size;
}

static int own_seat(const shm_link *s, int channel)
{
    return (s->pipeline.layout->local_rank - pipeline_leader(&s->pipeline, channel) + seats(s)) %
           seats(s);
}

static size_t tallies_bytes(const shm_link *s)
{
    return (sizeof(tally) * pipeline_channels(&s->pipeline) * seats(s) + PAGE - 1) / PAGE * PAGE;
}

static size_t slot_offset(const shm_link *s, int channel, int seat)
{
    return tallies_bytes(s) + (size_t)SLOT_BYTES * (channel * seats(s) + seat);
}

static tally *tallies(const shm_link *s, int channel)
{
    return (tally *)s->segment.memory + channel * seats(s);
}

static char *slot(const shm_link *s, const piece *p, int seat)
{
    return p->pass->space->node_memory + slot_offset(s, p->channel, seat) + p->pass->seat;
}

static unsigned look(atomic_uint *count)
{
    return atomic_load_explicit(count, memory_order_acquire);
}

static void bump(atomic_uint *count)
{
    atomic_store_explicit(count, look(count) + 1, memory_order_release);
}

typedef enum errand { HAND_IN, HAND_OUT, FETCH } errand;

/* Takes two calls: the first queues the copies, and the second, once they have run, counts them. */
static progress copy_then_bump(shm_link *s, const piece *first, errand task, atomic_uint *count)
{
    s->copying[first->channel] = !s->copying[first->channel];
    if (!s->copying[first->channel]) {
        bump(count);
        return DONE;
    }
    batch copies;
    batch_open(&copies, first->pass->space, first->channel);
    EACH_PIECE (p, first) {
        size_t bytes = p->count * element_size(p->pass->what.type);
        char *own = slot(s, p, own_seat(s, p->channel));
        const char *leaving = task == HAND_IN ? p->input : p->output;
        if (task == FETCH)
            batch_copy(&copies, p->output, slot(s, p, 0), bytes);
        else if (p->pass->space->is_host && bytes > 0)
            slot_write(&s->writers[p->channel], own, leaving, bytes);
        else
            batch_copy(&copies, own, leaving, bytes);
    }
    batch_flush(&copies);
    return MOVED;
}

static progress gather(node_link *link, piece *p)
{
    shm_link *s = (shm_link *)link;
    if (pieces_are_empty(p) || seats(s) == 1)
        return DONE;
    tally *all = tallies(s, p->channel);
    if (!p->drives) {
        int seat = own_seat(s, p->channel);
        if (look(&all[0].read) != look(&all[seat].written))
            return BLOCKED;
        return copy_then_bump(s, p, HAND_IN, &all[seat].written);
    }
    for (int seat = 1; seat < seats(s); seat++)
        if (look(&all[seat].written) == look(&all[0].read))
            return BLOCKED;
    EACH_PIECE (each, p) {
        each->others = (operand){slot(s, each, 1), each->own.kind, each->own.scale};
        each->other_count = seats(s) - 1;
        each->other_stride = SLOT_BYTES;
    }
    p->borrowed = true;
    return DONE;
}

static void release(node_link *link, const piece *p)
{
    bump(&tallies((shm_link *)link, p->channel)->read);
}

static progress share(node_link *link, piece *p)
{
    shm_link *s = (shm_link *)link;
    if (pieces_are_empty(p) || seats(s) == 1)
        return DONE;
    tally *all = tallies(s, p->channel);
    if (!p->drives) {
        int seat = own_seat(s, p->channel);
        if (look(&all[0].written) == look(&all[seat].read))
            return BLOCKED;
        return copy_then_bump(s, p, FETCH, &all[seat].read);
    }
    for (int seat = 1; seat < seats(s); seat++)
        if (look(&all[seat].read) != look(&all[0].written))
            return BLOCKED;
    return copy_then_bump(s, p, HAND_OUT, &all[0].written);
}

static bool reserve_own_slots(const shm_link *s)
{
    bool reserved = s->segment.memory && segment_reserve(&s->segment, 0, tallies_bytes(s));
    for (int t = 0; reserved && t < pipeline_channels(&s->pipeline); t++)
        reserved = segment_reserve(&s->segment, slot_offset(s, t, own_seat(s, t)), SLOT_BYTES);
    return reserved;
}

hvd_status shm_link_open(shm_link *s, MPI_Comm comm, MPI_Comm node, pipeline c, size_t most_bytes,
                         bool *opened)
{
    *s = (shm_link){.link = {"shared memory", SLOT_BYTES, false, gather, release, share},
                    .pipeline = c};
    size_t bytes = slot_offset(s, pipeline_channels(&c), 0);
    if (seats(s) > 1 && bytes <= most_bytes)
        TRY(segment_map(&s->segment, node, bytes));
    int all_have_it = seats(s) == 1 || reserve_own_slots(s);
    TRY_MPI(PMPI_Allreduce(MPI_IN_PLACE, &all_have_it, 1, MPI_INT, MPI_LAND, comm));
    *opened = all_have_it;
    if (*opened)
        return HVD_OK;
    /* A smaller try must find these pages free again. */
    shm_link_close(s);
    return mpi_checked(PMPI_Barrier(comm));
}

void shm_link_close(shm_link *s)
{
    segment_unmap(&s->segment);
}
