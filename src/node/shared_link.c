#include "src/node/shared_link.h"

#include "src/engine/batch.h"
#include "src/transport/checked.h"

#include <stdatomic.h>

enum { SLOT_BYTES = GROUP_BLOCKS * BLOCK * sizeof(double), PAGE = 4096 };

/* How many pieces a seat's rank has written to its slot, and read from the other side's. */
typedef struct tally {
    _Alignas(128) atomic_uint written;
    atomic_uint read;
} tally;

static int seats(const shared_link *s)
{
    return s->crew.layout->local_size;
}

static int own_seat(const shared_link *s, int track)
{
    return (s->crew.layout->local_rank - crew_driver(&s->crew, track) + seats(s)) % seats(s);
}

static size_t tallies_bytes(const shared_link *s)
{
    return (sizeof(tally) * crew_tracks(&s->crew) * seats(s) + PAGE - 1) / PAGE * PAGE;
}

static size_t slot_offset(const shared_link *s, int track, int seat)
{
    return tallies_bytes(s) + (size_t)SLOT_BYTES * (track * seats(s) + seat);
}

static tally *tallies(const shared_link *s, int track)
{
    return (tally *)s->segment.memory + track * seats(s);
}

static char *slot(const shared_link *s, const piece *p, int seat)
{
    return p->pass->space->node_memory + slot_offset(s, p->track, seat) + p->pass->seat;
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
static progress copy_then_bump(shared_link *s, const piece *first, errand task, atomic_uint *count)
{
    s->copying[first->track] = !s->copying[first->track];
    if (!s->copying[first->track]) {
        bump(count);
        return DONE;
    }
    batch copies;
    batch_open(&copies, first->pass->space, first->track);
    EACH_PIECE (p, first) {
        size_t bytes = p->count * element_size(p->pass->what.type);
        char *own = slot(s, p, own_seat(s, p->track));
        const char *leaving = task == HAND_IN ? p->input : p->output;
        if (task == FETCH)
            batch_copy(&copies, p->output, slot(s, p, 0), bytes);
        else if (p->pass->space->is_host && bytes > 0)
            slot_write(&s->writers[p->track], own, leaving, bytes);
        else
            batch_copy(&copies, own, leaving, bytes);
    }
    batch_flush(&copies);
    return MOVED;
}

static progress gather(node_link *link, piece *p)
{
    shared_link *s = (shared_link *)link;
    if (pieces_are_empty(p) || seats(s) == 1)
        return DONE;
    tally *all = tallies(s, p->track);
    if (!p->drives) {
        int seat = own_seat(s, p->track);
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
    bump(&tallies((shared_link *)link, p->track)->read);
}

static progress share(node_link *link, piece *p)
{
    shared_link *s = (shared_link *)link;
    if (pieces_are_empty(p) || seats(s) == 1)
        return DONE;
    tally *all = tallies(s, p->track);
    if (!p->drives) {
        int seat = own_seat(s, p->track);
        if (look(&all[0].written) == look(&all[seat].read))
            return BLOCKED;
        return copy_then_bump(s, p, FETCH, &all[seat].read);
    }
    for (int seat = 1; seat < seats(s); seat++)
        if (look(&all[seat].read) != look(&all[0].written))
            return BLOCKED;
    return copy_then_bump(s, p, HAND_OUT, &all[0].written);
}

static bool reserve_own_slots(const shared_link *s)
{
    bool reserved = s->segment.memory && segment_reserve(&s->segment, 0, tallies_bytes(s));
    for (int t = 0; reserved && t < crew_tracks(&s->crew); t++)
        reserved = segment_reserve(&s->segment, slot_offset(s, t, own_seat(s, t)), SLOT_BYTES);
    return reserved;
}

hvd_status shared_link_open(shared_link *s, MPI_Comm comm, MPI_Comm node, crew c, size_t most_bytes,
                            bool *opened)
{
    *s = (shared_link){.link = {"shared memory", SLOT_BYTES, false, gather, release, share},
                       .crew = c};
    size_t bytes = slot_offset(s, crew_tracks(&c), 0);
    if (seats(s) > 1 && bytes <= most_bytes)
        TRY(segment_map(&s->segment, node, bytes));
    int all_have_it = seats(s) == 1 || reserve_own_slots(s);
    TRY_MPI(PMPI_Allreduce(MPI_IN_PLACE, &all_have_it, 1, MPI_INT, MPI_LAND, comm));
    *opened = all_have_it;
    if (*opened)
        return HVD_OK;
    /* A smaller try must find these pages free again. */
    shared_link_close(s);
    return mpi_checked(PMPI_Barrier(comm));
}

void shared_link_close(shared_link *s)
{
    segment_unmap(&s->segment);
}
