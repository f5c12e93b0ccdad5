/* Broadcast: member 0's data goes down a tree in which member m has the children arity * m + 1 and
 * on. With one child it is a chain, where nobody sends more than the data; with two it is short. */
#include "collectives/schedule.h"

static int one_part(int size)
{
    (void)size;
    return 1;
}

static step descend(int arity, int member, int size, int index)
{
    int child = arity * member + 1 + index;
    int to = child < size ? child : NOBODY;
    if (index > 0)
        return (step){STEP_REPEAT, 0, NOBODY, to, .adds_input = false};
    if (member == 0)
        return (step){STEP_FINISH, 0, NOBODY, to, .adds_input = true};
    return (step){STEP_RELAY, 0, (member - 1) / arity, to, .from_terms = 1};
}

static int chain_steps(int member, int size)
{
    (void)member, (void)size;
    return 1;
}

static step chain_step(int member, int size, int index)
{
    return descend(1, member, size, index);
}

static int fan_steps(int member, int size)
{
    return 2 * member + 2 < size ? 2 : 1;
}

static step fan_step(int member, int size, int index)
{
    return descend(2, member, size, index);
}

const schedule schedule_chain = {"ring", one_part, chain_steps, chain_step,
                                 .encodings = schedule_encodes_once};
const schedule schedule_fan = {"tree", one_part, fan_steps, fan_step,
                               .encodings = schedule_encodes_once};
