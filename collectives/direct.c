/* Direct: every member sends part m straight to member m, which sends the result straight back.
 * Both phases are an exchange among all members. */
#include "collectives/exchange.h"

static int direct_parts(int size)
{
    return size;
}

/* The last move of the first exchange and the first move of the second are one step. */
static int direct_steps(int member, int size)
{
    (void)member;
    return size > 1 ? 4 * (size - 1) - 1 : 1;
}

static step direct_step(int member, int size, int index)
{
    if (size == 1)
        return (step){STEP_FINISH, 0, NOBODY, NOBODY, .adds_input = true};

    int peers = size - 1, finish = 2 * peers - 1;
    move now = exchange(peers, index <= finish ? index : index - finish);
    int ahead = (member + now.turn) % size, behind = (member + size - now.turn) % size;
    bool first = now.turn == 1;

    if (index < finish && now.sends)
        return (step){STEP_REDUCE, ahead, NOBODY, ahead, .adds_input = true};
    if (index < finish)
        return (step){STEP_REDUCE, member, behind, NOBODY, .adds_input = first, .from_terms = 1};
    if (index == finish)
        return (step){STEP_FINISH, member, behind, (member + 1) % size, first, .from_terms = 1};
    if (now.sends)
        return (step){STEP_REPEAT, member, NOBODY, ahead, .adds_input = false};
    return (step){STEP_RELAY, behind, behind, NOBODY, .from_terms = size};
}

static int direct_encodings(int size)
{
    return size > 1 ? 2 : 0;
}

const schedule schedule_direct = {"direct", direct_parts, direct_steps, direct_step,
                                  .encodings = direct_encodings};

/* ---- One exchange alone -------------------------------------------------------------------- */

static int half_steps(int member, int size)
{
    (void)member;
    return size > 1 ? 2 * (size - 1) : 1;
}

static step reducescatter_step(int member, int size, int index)
{
    step made = direct_step(member, size, index);
    made.to = made.kind == STEP_FINISH ? NOBODY : made.to;
    return made;
}

static step allgather_step(int member, int size, int index)
{
    step made = direct_step(member, size, half_steps(member, size) - 1 + index);
    made.adds_input = made.kind == STEP_FINISH;
    made.from = made.adds_input ? NOBODY : made.from;
    made.from_terms = made.from != NOBODY;
    return made;
}

static int alltoall_parts(int size)
{
    return 2 * size;
}

static int alltoall_steps(int member, int size)
{
    (void)member;
    return 2 * size - 1;
}

static step alltoall_step(int member, int size, int index)
{
    if (index == 2 * (size - 1))
        return (step){STEP_FINISH, member, NOBODY, NOBODY, .adds_input = true};
    move now = exchange(size - 1, index);
    int ahead = (member + now.turn) % size, behind = (member + size - now.turn) % size;
    if (now.sends)
        return (step){STEP_REDUCE, ahead, NOBODY, ahead, .adds_input = true};
    return (step){STEP_RELAY, size + behind, behind, NOBODY, .from_terms = 1};
}

const schedule schedule_reducescatter = {"direct", direct_parts, half_steps, reducescatter_step,
                                         .encodings = schedule_encodes_once};
const schedule schedule_allgather = {"direct", direct_parts, half_steps, allgather_step,
                                     .encodings = schedule_encodes_once};
const schedule schedule_alltoall = {"direct", alltoall_parts, alltoall_steps, alltoall_step,
                                    .encodings = schedule_encodes_once};
