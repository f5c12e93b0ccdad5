/* Swap: each of two members sends its codes to the other, and adds what both decode to. */
#include "collectives/schedule.h"

static int swap_parts(int size)
{
    (void)size;
    return 1;
}

static int swap_steps(int member, int size)
{
    (void)member, (void)size;
    return 2;
}

static step swap_step(int member, int size, int index)
{
    int other = (member + 1) % size;
    if (index == 0)
        return (step){STEP_REDUCE, 0, NOBODY, other, .adds_input = true};
    return (step){STEP_FINISH, 0, other, NOBODY, .from_terms = 1, .adds_sent = true};
}

const schedule schedule_swap = {"swap", swap_parts, swap_steps, swap_step,
                                .encodings = schedule_encodes_once};
