#include "src/engine/engine.h"

#include "src/transport/checked.h"
#include "src/transport/tags.h"

void engine_open(engine *e, MPI_Comm comm, crew c, hvd_status *failure)
{
    *e = (engine){.crew = c};
    e->failure = failure;
    for (int i = 0; i < MOST_TRACKS * MAILBOX_REQUESTS; i++)
        e->requests[i] = MPI_REQUEST_NULL;
    for (int t = 0; t < crew_tracks(&c); t++)
        e->tracks[t] = (track){
            .crew = &e->crew,
            .failure = failure,
            .mailbox = {.comm = comm,
                        .tag = TAG_FIRST_TRACK + t,
                        .requests = &e->requests[t * MAILBOX_REQUESTS]},
            .piece.track = t,
        };
}

void engine_submit(engine *e, call *c)
{
    c->passes_begun = 0;
    c->asked = ROUND_TO_ASK;
    c->dealing.first_fragment = c->dealing.end_fragment = 0;
    c->fragments_live = 0;
    c->dealt = false;
    c->next = NULL;
    *(e->first ? &e->last->next : &e->first) = c;
    e->last = c;
}

/* Moves on to the next pass or call, if it can. */
static bool turn_page(engine *e)
{
    call *c = e->first;
    progress made = call_unfold(c, &e->crew);
    if (made == DONE) {
        c->dealt = true;
        e->first = c->next;
    }
    return made != BLOCKED;
}

/* A wave's rows go to the link in turn for their first piece, then for their second, and so on.
 * Every row follows one schedule, so this order adds no cycle to the schedule's own waits. */
static uint64_t take_ticket(engine *e, const pass *p)
{
    if (!p->node || !p->node->ordered)
        return 0;
    if (e->wave.left == 0) {
        uint64_t fragments = p->end_fragment - p->first_fragment;
        uint64_t depth = (uint64_t)e->crew.depth;
        int visits = p->parts * (!!(p->stages & STAGE_GATHER) + !!(p->stages & STAGE_SHARE));
        e->wave.left = e->wave.width = fragments < depth ? fragments : depth;
        e->wave.ticket = e->wave.end_ticket;
        e->wave.end_ticket += e->wave.width * (uint64_t)visits;
    }
    e->wave.left--;
    return e->wave.ticket++;
}

static bool start_row(engine *e)
{
    row *r = &e->rows[e->next_row];
    pass *dealing = &e->first->dealing;
    if (r->call || (dealing->fenced && e->rows_live > 0))
        return false;
    dealing->fenced = false;
    *r = (row){e->first, *dealing, UINT32_MAX >> (32 - e->crew.slices)};
    uint64_t ticket = take_ticket(e, &r->pass);
    for (int slice = 0; slice < e->crew.slices; slice++) {
        track *t = &e->tracks[e->next_row * e->crew.slices + slice];
        t->totals = &r->call->totals;
        track_start(t, &r->pass, r->pass.first_fragment, ticket, e->wave.width);
    }
    r->call->fragments_live++;
    e->rows_live++;
    dealing->first_fragment++;
    e->next_row = (e->next_row + 1) % e->crew.depth;
    return true;
}

static bool has_fragments(const call *c)
{
    return c->dealing.first_fragment < c->dealing.end_fragment;
}

static bool deal(engine *e)
{
    bool moved = false;
    while (e->first && *e->failure == HVD_OK &&
           (has_fragments(e->first) ? start_row(e) : turn_page(e)))
        moved = true;
    return moved;
}

/* MPI moves data only while it is being called. */
static bool poll(engine *e)
{
    if (e->crew.layout->nodes == 1)
        return false;
    int completed = 0;
    int which[MOST_TRACKS * MAILBOX_REQUESTS];
    MPI_Status *volatile ignored = MPI_STATUSES_IGNORE; /* gcc takes MPICH's for an empty array */
    int code = PMPI_Testsome(crew_tracks(&e->crew) * MAILBOX_REQUESTS, e->requests, &completed,
                             which, ignored);
    return note(e->failure, mpi_checked(code)) && completed > 0;
}

static bool advance_row(engine *e, int index)
{
    row *r = &e->rows[index];
    bool moved = false;
    for (int slice = 0; slice < e->crew.slices; slice++) {
        if (!(r->running >> slice & 1))
            continue;
        progress made = track_progress(&e->tracks[index * e->crew.slices + slice]);
        moved |= made != BLOCKED;
        if (made == DONE)
            r->running &= ~(1U << slice);
    }
    if (r->call && !r->running) {
        r->call->fragments_live--;
        r->call = NULL;
        e->rows_live--;
    }
    return moved;
}

progress engine_progress(engine *e)
{
    bool moved = deal(e);
    moved |= poll(e);
    /* The row that is dealt next is the oldest. */
    for (int age = 0; age < e->crew.depth && *e->failure == HVD_OK; age++) {
        if (advance_row(e, (e->next_row + age) % e->crew.depth)) {
            moved = true;
            poll(e);
        }
    }
    if (*e->failure != HVD_OK)
        return BLOCKED;
    if (!e->first && e->rows_live == 0)
        return DONE;
    return moved ? MOVED : BLOCKED;
}
