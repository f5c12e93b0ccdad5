/* Ring: each part goes once round the members, growing, and ends at its owner; the result then
 * goes round again. Member m owns part m, and talks only to its two neighbours. */
#include "collectives/schedule.h"

static int ring_parts(int size)
{
    return size;
}

static int ring_steps(int member, int size)
{
    (void)member;
    return 2 * size - 1;
}

static step ring_step(int member, int size, int index)
{
    int finish = size - 1, last = 2 * finish;
    step_kind kind = index < finish ? STEP_REDUCE : index == finish ? STEP_FINISH : STEP_RELAY;
    return (step){
        .kind = kind,
        .part = (member + last + 1 - index) % size,
        .from = index == 0 ? NOBODY : (member + size - 1) % size,
        .to = index == last ? NOBODY : (member + 1) % size,
        .adds_input = kind != STEP_RELAY,
        .from_terms = index < size ? index : size,
    };
}

static int ring_encodings(int size)
{
    return size > 1 ? size : 0;
}

const schedule schedule_ring = {"ring", ring_parts, ring_steps, ring_step,
                                .encodings = ring_encodings};
