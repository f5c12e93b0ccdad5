/* A schedule says who talks to whom in an allreduce among `size` members.
 *
 * The data is cut into `parts` equal parts. Each member runs its own list of steps in order, and
 * a step handles one part: it receives at most one message and sends at most one. Messages from
 * one member to another are matched in order. A member may hold one unfinished sum between steps.
 *
 * A schedule must finish even if a send completes only once its receive is posted, given that a
 * member
 *   - keeps its next SCHEDULE_WINDOW receives posted, counting the current step's;
 *   - starts a step that sends only when its send of SCHEDULE_WINDOW sends ago is complete.
 *
 * Everything here is a pure function, and takes constant or logarithmic time. */
#ifndef COLLECTIVES_SCHEDULE_H
#define COLLECTIVES_SCHEDULE_H

#include <stdbool.h>

enum { SCHEDULE_WINDOW = 4, NOBODY = -1 };

typedef enum step_kind {
    STEP_REDUCE, /* add up; send the sum on, or hold it if there is nobody to send to */
    STEP_FINISH, /* add up; the sum is the part's result: keep it, and send it if told to */
    STEP_RELAY,  /* receive a result, keep it, and forward it untouched if told to */
    STEP_REPEAT  /* send the latest message sent once more, to another member */
} step_kind;

typedef struct step {
    step_kind kind;
    int part;
    int from, to;    /* members, or NOBODY */
    bool adds_input; /* the sum starts from this member's own data, and not from the held sum */
    int from_terms;  /* how many members' data are added up in what arrives; 0 if nothing does */
    bool adds_sent;  /* the sum starts from what this member's latest message decodes to */
} step;

typedef struct schedule {
    const char *name;
    int (*parts)(int size);
    int (*steps)(int member, int size);
    step (*step_at)(int member, int size, int index);
    /* The most times that a contribution is encoded on its way into a result; 0 for one member. */
    int (*encodings)(int size);
    /* May be NULL. The most members, up to `size`, among whom each does as the one `*period` before
     * it. */
    int (*regular_size)(int size, int *period);
} schedule;

/* With one member, each has one part and the single step "finish my own data". */
extern const schedule schedule_ring, schedule_tree, schedule_direct, schedule_two_level;

/* For a codec between two members. Each sends its codes of everything, and adds up both. That is as
 * many bytes as the others send, and no sum is encoded. */
extern const schedule schedule_swap;

/* These are not allreduces. A part that only one member has is "finished" by it, without adding. */
extern const schedule schedule_reducescatter; /* member m ends with the sum of part m */
extern const schedule schedule_allgather;     /* all end with part m of member m */
/* Part m goes to member m, and what comes from another member m is part size + m. */
extern const schedule schedule_alltoall;
/* All end with the one part of member 0: along a chain, or down a binary tree. */
extern const schedule schedule_chain, schedule_fan;

/* The `encodings` of all of those. */
static inline int schedule_encodes_once(int size)
{
    return size > 1;
}

#endif
