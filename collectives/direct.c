/* Direct: every member sends part m straight to member m, which sends the result straight back.
 *
 * Both phases are an exchange with every peer. In turn t a member sends to the member t ahead and
 * receives from the one t behind, so each turn is a permutation and nobody is a hot spot. */
#include "collectives/schedule.h"

typedef struct move {
    bool sends;
    int turn; /* 1 .. peers */
} move;

/* An exchange is 2 * peers moves: a window of sends, then a receive and a send by turns, then the
 * receives that remain. */
static move exchange(int peers, int index)
{
    int window = peers < SCHEDULE_WINDOW ? peers : SCHEDULE_WINDOW;
    if (index < window)
        return (move){true, index + 1};
    if (index >= 2 * peers - window)
        return (move){false, index + 1 - peers};
    bool sends = (index - window) % 2 == 1;
    return (move){sends, (index - window) / 2 + 1 + (sends ? window : 0)};
}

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
        return (step){STEP_FINISH, 0, NOBODY, NOBODY, .own = true};

    int peers = size - 1, finish = 2 * peers - 1;
    move now = exchange(peers, index <= finish ? index : index - finish);
    int ahead = (member + now.turn) % size, behind = (member + size - now.turn) % size;
    bool first = now.turn == 1;

    if (index < finish && now.sends)
        return (step){STEP_REDUCE, ahead, NOBODY, ahead, .own = true};
    if (index < finish)
        return (step){STEP_REDUCE, member, behind, NOBODY, .own = first, .from_terms = 1};
    if (index == finish)
        return (step){STEP_FINISH, member, behind, (member + 1) % size, first, .from_terms = 1};
    if (now.sends)
        return (step){STEP_REPEAT, member, NOBODY, ahead, .own = false};
    return (step){STEP_RELAY, behind, behind, NOBODY, .from_terms = size};
}

static int direct_encodings(int size)
{
    return size > 1 ? 2 : 0;
}

const schedule schedule_direct = {"direct", direct_parts, direct_steps, direct_step,
                                  direct_encodings};
