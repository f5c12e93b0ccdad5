/* Two-level: direct along the rows of a grid, then direct along its columns. A member has at most
 * 2 sqrt(size) peers, and a value is encoded three times.
 *
 * Member m sits in row m mod rows and column m / rows. Those that the grid has no room for are
 * guests, at most one in a row: they hand in their data and get results, but add nothing up.
 *
 * A member can hold only one sum, so the parts go in rounds, one for each column in a round:
 *   scatter    an exchange in each row leaves the row's sum of column c's part in column c;
 *   cross      that goes to the part's owner, which in round r is in row r, and the result returns;
 *   allgather  an exchange in each row hands out the results. */
#include "collectives/exchange.h"

#include <math.h>

enum {
    SMALLEST_GRID = 4, /* with fewer members it is direct */
    /* Each round adds steps, and spreads the owners' work: the busiest member sends up to
     * 2 + 1 / rounds times the data. */
    MAX_ROUNDS = 4
};

typedef struct grid {
    int size, rows, columns, rounds;
} grid;

typedef struct seat {
    grid in;
    int row, column;
    int round;
} seat;

static grid grid_of(int size)
{
    int columns = (int)sqrt(size); /* correctly rounded, so never up to a whole number */
    int rows = size / columns;
    return (grid){size, rows, columns, rows < MAX_ROUNDS ? rows : MAX_ROUNDS};
}

static seat seat_of(int member, int size)
{
    grid in = grid_of(size);
    return (seat){in, member % in.rows, member / in.rows, .round = 0};
}

static int member_at(const seat *s, int row, int column)
{
    return column * s->in.rows + row;
}

/* The members of a row, with its guest. */
static int width(const seat *s, int row)
{
    return s->in.columns + (member_at(s, row, s->in.columns) < s->in.size);
}

static int part_of(const seat *s, int column)
{
    return s->round * s->in.columns + column;
}

/* ---- In a row ------------------------------------------------------------------------------ */

static int row_moves(const seat *s)
{
    return s->in.columns + width(s, s->row) - 2;
}

/* The row's exchange, less the send to its guest when scattering, or else the receive from it. */
static move row_move(const seat *s, bool scatters, int index)
{
    int peers = width(s, s->row) - 1;
    move left_out = {scatters, scatters ? s->in.columns - s->column : s->column + 1};
    bool passed = peers == s->in.columns && index >= exchange_index(peers, left_out);
    return exchange(peers, index + passed);
}

static int column_met(const seat *s, move now)
{
    int members = width(s, s->row);
    return (s->column + (now.sends ? now.turn : members - now.turn)) % members;
}

/* It ends with a receive. */
static step scatter_step(const seat *s, int index)
{
    move now = row_move(s, true, index);
    int column = column_met(s, now), peer = member_at(s, s->row, column);
    if (now.sends)
        return (step){STEP_REDUCE, part_of(s, column), NOBODY, peer, .adds_input = true};
    return (step){STEP_REDUCE, part_of(s, s->column), peer, NOBODY, now.turn == 1, .from_terms = 1};
}

/* It starts with a send. */
static step allgather_step(const seat *s, int index)
{
    move now = row_move(s, false, index);
    int column = column_met(s, now), peer = member_at(s, s->row, column);
    if (now.sends)
        return (step){STEP_REPEAT, part_of(s, s->column), NOBODY, peer, .adds_input = false};
    return (step){STEP_RELAY, part_of(s, column), peer, NOBODY, .from_terms = s->in.size};
}

/* ---- A round, for each role ---------------------------------------------------------------- */

static step guest_step(const seat *s, int index)
{
    int columns = s->in.columns, column = index < columns ? index : 2 * columns - 1 - index;
    int peer = member_at(s, s->row, column);
    if (index < columns)
        return (step){STEP_REDUCE, part_of(s, column), NOBODY, peer, .adds_input = true};
    return (step){STEP_RELAY, part_of(s, column), peer, NOBODY, .from_terms = s->in.size};
}

/* Crossing takes no step of its own: the scatter's last sends, and the allgather's first receives.
 */
static step deputy_step(const seat *s, int index)
{
    int moves = row_moves(s), owner = member_at(s, s->round, s->column);
    step made = index < moves ? scatter_step(s, index) : allgather_step(s, index - moves);
    if (index == moves - 1)
        made.to = owner;
    if (index == moves)
        made = (step){STEP_RELAY, made.part, owner, made.to, .from_terms = s->in.size};
    return made;
}

static step owner_step(const seat *s, int index)
{
    int moves = row_moves(s), peers = s->in.rows - 1, finish = moves + peers - 1;
    if (index < moves)
        return scatter_step(s, index);
    if (index >= finish + peers)
        return allgather_step(s, index - finish - peers);

    step made = {STEP_REPEAT, part_of(s, s->column), NOBODY, NOBODY, .adds_input = false};
    if (index <= finish) {
        int row = (s->row + 1 + index - moves) % s->in.rows;
        made.kind = index == finish ? STEP_FINISH : STEP_REDUCE;
        made.from = member_at(s, row, s->column);
        made.from_terms = width(s, row);
    }
    if (index >= finish)
        made.to = member_at(s, (s->row + 1 + index - finish) % s->in.rows, s->column);
    return made;
}

static int round_steps(const seat *s)
{
    if (s->column == s->in.columns)
        return 2 * s->in.columns;
    return 2 * row_moves(s) + (s->row == s->round ? 2 * (s->in.rows - 1) - 1 : 0);
}

/* ---- The schedule -------------------------------------------------------------------------- */

static int two_level_parts(int size)
{
    grid in = grid_of(size);
    return size < SMALLEST_GRID ? schedule_direct.parts(size) : in.rounds * in.columns;
}

static int two_level_steps(int member, int size)
{
    if (size < SMALLEST_GRID)
        return schedule_direct.steps(member, size);
    int steps = 0;
    for (seat s = seat_of(member, size); s.round < s.in.rounds; s.round++)
        steps += round_steps(&s);
    return steps;
}

static step two_level_step(int member, int size, int index)
{
    if (size < SMALLEST_GRID)
        return schedule_direct.step_at(member, size, index);
    seat s = seat_of(member, size);
    for (; index >= round_steps(&s); s.round++)
        index -= round_steps(&s);
    if (s.column == s.in.columns)
        return guest_step(&s, index);
    return s.row == s.round ? owner_step(&s, index) : deputy_step(&s, index);
}

static int two_level_encodings(int size)
{
    return size < SMALLEST_GRID ? schedule_direct.encodings(size) : 3;
}

/* Without guests, all columns are alike. */
static int two_level_regular_size(int size, int *period)
{
    grid in = grid_of(size);
    *period = in.rows;
    return in.rows * in.columns;
}

const schedule schedule_two_level = {"two-level",    two_level_parts,     two_level_steps,
                                     two_level_step, two_level_encodings, two_level_regular_size};
