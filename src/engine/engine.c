#include "src/engine/engine.h"

#include "src/engine/form.h"
#include "src/net/checked.h"
#include "src/net/tags.h"

void engine_open(engine *e, MPI_Comm comm, pipeline c, hvd_status *failure, timeline *const *kept)
{
    e->pipeline = c;
    e->failure = failure;
    e->queue.horizon = NO_HORIZON;
    for (int i = 0; i < MAX_CHANNELS * MAILBOX_REQUESTS; i++)
        e->requests[i] = MPI_REQUEST_NULL;
    for (int t = 0; t < pipeline_channels(&c); t++)
        e->channels[t] = (channel){
            .pipeline = &e->pipeline,
            .failure = failure,
            .timeline = kept,
            .number = t,
            .mailbox = {.comm = comm,
                        .tag = TAG_FIRST_CHANNEL + t,
                        .requests = &e->requests[t * MAILBOX_REQUESTS]},
        };
}

/* ---- Dealing ------------------------------------------------------------------------------- */

static int next_row(const engine *e)
{
    return (int)(e->queue.rows_dealt % (uint64_t)e->pipeline.depth);
}

static void finish_if_done(engine *e, call *c)
{
    if (c->dealt && c->fragments_live == 0)
        call_list_append(&e->finished, c);
}

static void retire_first(engine *e)
{
    call *c = call_list_take(&e->queue.ready);
    c->dealt = true;
    finish_if_done(e, c);
}

static bool is_small(engine *e, call *c)
{
    if (c->size == CALL_UNSEEN)
        c->size = call_unfold_small(c, &e->pipeline) ? CALL_SMALL : CALL_LARGE;
    return c->size == CALL_SMALL;
}

/* Moves on to the next pass or call, if it can. */
static bool turn_page(engine *e, call *c)
{
    progress made = (c->unfold ? c->unfold : call_unfold)(c, &e->pipeline);
    if (made == DONE)
        retire_first(e);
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
        uint64_t depth = (uint64_t)e->pipeline.depth;
        int visits = p->parts * (!!(p->stages & STAGE_GATHER) + !!(p->stages & STAGE_SHARE));
        e->wave.left = e->wave.width = fragments < depth ? fragments : depth;
        e->wave.ticket = e->wave.end_ticket;
        e->wave.end_ticket += e->wave.width * (uint64_t)visits;
    }
    e->wave.left--;
    return e->wave.ticket++;
}

static void seat(row *r, call *c, const pass *p)
{
    r->calls[r->members] = c;
    r->passes[r->members++] = p;
    c->fragments_live++;
}

static bool share_a_route(const pass *a, const pass *b)
{
    return a->schedule == b->schedule && a->space == b->space && a->node == b->node &&
           a->staged == b->staged;
}

/* Takes small calls off the queue for as long as they fit. The first always does. */
static void seat_small_calls(engine *e, row *r)
{
    const pass *lead = &e->queue.ready.first->dealing;
    size_t scratch_used = 0;
    size_t message_used = 0;
    for (call *c; (c = e->queue.ready.first) && is_small(e, c);) {
        pass *passes[] = {&c->dealing, &c->tail};
        int count = c->tail.end_fragment > 0 ? 2 : 1;
        for (int i = 0; i < count; i++) {
            passes[i]->seat = scratch_used;
            scratch_used += pass_seat_bytes(passes[i]);
            message_used += next_portion(pass_largest_message(passes[i], &e->pipeline));
        }
        bool fits = r->members + count <= MAX_FUSED &&
                    scratch_used <= pass_room(lead, &e->pipeline) &&
                    (e->pipeline.layout->nodes == 1 || message_used <= lead->space->message_bytes);
        if (r->members > 0 && !(fits && share_a_route(lead, &c->dealing)))
            return;
        for (int i = 0; i < count; i++)
            seat(r, c, passes[i]);
        retire_first(e);
    }
}

/* In a flat pass each rank uses a channel of its own, and so they all take the row's first tag. */
static void start_channels(engine *e, row *r, int first)
{
    const pipeline *flat = r->passes[0]->flat;
    uint64_t ticket = take_ticket(e, r->passes[0]);
    r->flat = flat != NULL;
    e->rows_flat += r->flat;
    r->running =
        flat ? 1U << pipeline_own_slice(&e->pipeline) : UINT32_MAX >> (32 - e->pipeline.slices);
    for (int slice = 0; slice < e->pipeline.slices; slice++) {
        if (!(r->running >> slice & 1))
            continue;
        channel *t = &e->channels[first + slice];
        t->pipeline = flat ? flat : &e->pipeline;
        t->mailbox.tag = TAG_FIRST_CHANNEL + (flat ? first : t->number);
        channel_start(t, r->passes, r->members, ticket, e->wave.width);
    }
}

static bool start_row(engine *e, call *c)
{
    int index = next_row(e);
    row *r = &e->rows[index];
    if (r->members > 0 || (c->dealing.fenced && e->rows_live > 0))
        return false;
    if (c->size == CALL_SMALL) {
        seat_small_calls(e, r);
    } else {
        r->fragment = c->dealing;
        seat(r, c, &r->fragment);
        c->dealing.fenced = false;
        c->dealing.first_fragment++;
    }
    start_channels(e, r, index * e->pipeline.slices);
    e->rows_live++;
    e->queue.rows_dealt++;
    return true;
}

/* Once a call's input has been gathered, a rank may finish it and sleep without the others' rows.
 * It would then never end their hold. */
static bool is_past_gathering(const call *c)
{
    return c && c->plan.body != BODY_PIPELINED && !(c->dealing.stages & STAGE_GATHER);
}

/* Pages turn first, and waves go whole, so that the queue changes at one point on all ranks. */
static bool deal_once(engine *e)
{
    call *c = e->queue.ready.first;
    if (c && !is_small(e, c) && c->dealing.first_fragment == c->dealing.end_fragment)
        return turn_page(e, c);
    bool may_change = e->wave.left == 0 && !is_past_gathering(c);
    if (may_change && queue_is_held(&e->queue))
        return false;
    if (may_change && queue_advance(&e->queue))
        return true;
    return c && start_row(e, c);
}

/* ---- Advancing ----------------------------------------------------------------------------- */

bool engine_poll(engine *e)
{
    int completed = 0;
    int which[MAX_CHANNELS * MAILBOX_REQUESTS];
    MPI_Status *volatile ignored = MPI_STATUSES_IGNORE; /* gcc takes MPICH's for an empty array */
    int code = PMPI_Testsome(pipeline_channels(&e->pipeline) * MAILBOX_REQUESTS, e->requests,
                             &completed, which, ignored);
    return !latch_error(e->failure, mpi_checked(code)) && completed > 0;
}

static bool poll(engine *e)
{
    return (e->pipeline.layout->nodes == 1 ? e->rows_flat : e->rows_live) > 0 && engine_poll(e);
}

static bool advance_row(engine *e, int index)
{
    row *r = &e->rows[index];
    bool moved = false;
    for (int slice = 0; slice < e->pipeline.slices; slice++) {
        if (!(r->running >> slice & 1))
            continue;
        progress made = channel_progress(&e->channels[index * e->pipeline.slices + slice]);
        moved |= made != BLOCKED;
        if (made == DONE)
            r->running &= ~(1U << slice);
    }
    if (r->members > 0 && !r->running) {
        for (int m = 0; m < r->members; m++) {
            r->calls[m]->fragments_live--;
            finish_if_done(e, r->calls[m]);
        }
        r->members = 0;
        e->rows_live--;
        e->rows_flat -= r->flat;
    }
    return moved;
}

bool engine_progress(engine *e)
{
    bool moved = false;
    while (*e->failure == HVD_OK && deal_once(e))
        moved = true;
    moved |= poll(e);
    /* The row that is dealt next is the oldest. */
    for (int age = 0; age < e->pipeline.depth && e->rows_live > 0 && *e->failure == HVD_OK; age++) {
        if (advance_row(e, (next_row(e) + age) % e->pipeline.depth)) {
            moved = true;
            poll(e);
        }
    }
    return moved;
}
