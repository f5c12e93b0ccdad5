/* An exchange: every member of a group sends one message to each of the others.
 *
 * In turn t a member sends to the member t ahead and receives from the one t behind, so each turn
 * is a permutation and nobody is a hot spot. That makes 2 * peers moves: a window of sends, then a
 * receive and a send by turns, then the receives that remain. */
#ifndef COLLECTIVES_EXCHANGE_H
#define COLLECTIVES_EXCHANGE_H

#include "collectives/schedule.h"

typedef struct move {
    bool sends;
    int turn; /* 1 .. peers */
} move;

static inline move exchange(int peers, int index)
{
    int window = peers < SCHEDULE_WINDOW ? peers : SCHEDULE_WINDOW;
    if (index < window)
        return (move){true, index + 1};
    if (index >= 2 * peers - window)
        return (move){false, index + 1 - peers};
    bool sends = (index - window) % 2 == 1;
    return (move){sends, (index - window) / 2 + 1 + (sends ? window : 0)};
}

/* The inverse of that. */
static inline int exchange_index(int peers, move of)
{
    int window = peers < SCHEDULE_WINDOW ? peers : SCHEDULE_WINDOW;
    if (of.sends)
        return of.turn <= window ? of.turn - 1 : 2 * of.turn - window - 1;
    return of.turn <= peers - window ? window + 2 * (of.turn - 1) : peers + of.turn - 1;
}

#endif
