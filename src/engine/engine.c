#include "src/engine/engine.h"

#include "src/engine/payload.h"
#include "src/net/tags.h"

#include <assert.h>

_Static_assert(MAX_CHANNELS <= MAX_REQUESTS / MAILBOX_REQUESTS, "all requests must fit the set");

void engine_open(engine *e, net_comm comm, pipeline p, hvd_status *failure, timeline *const *trace)
{
    e->pipeline = p;
    e->failure = failure;
    e->queue.horizon = NO_HORIZON;
    request_set_open(&e->requests, pipeline_channels(&p) * MAILBOX_REQUESTS);
    for (int number = 0; number < pipeline_channels(&p); number++)
        e->channels[number] = (channel){
            .pipeline = &e->pipeline,
            .failure = failure,
            .timeline = trace,
            .number = number,
            .mailbox = {.comm = comm,
                        .tag = TAG_FIRST_CHANNEL + number,
                        .requests = &e->requests,
                        .first_request = number * MAILBOX_REQUESTS},
        };
}

uint64_t engine_horizon(engine *e, int priority)
{
    return queue_hold(&e->queue, priority, e->pipeline.depth);
}

void engine_submit(engine *e, call_list batch, uint64_t horizon)
{
    queue_admit(&e->queue, batch, horizon);
}

call *engine_take_finished(engine *e)
{
    return call_list_take(&e->finished);
}

bool engine_is_idle(const engine *e)
{
    return !e->queue.ready.first && !e->queue.pending.first && e->rows_live == 0;
}

/* ---- Starting rows ------------------------------------------------------------------------- */

static int next_row(const engine *e)
{
    return (int)(e->queue.rows_started % (uint64_t)e->pipeline.depth);
}

static void finish_if_done(engine *e, call *c)
{
    if (c->all_fragments_started && c->fragments_live == 0)
        call_list_append(&e->finished, c);
}

static void dequeue(engine *e)
{
    call *c = call_list_take(&e->queue.ready);
    c->all_fragments_started = true;
    finish_if_done(e, c);
}

static bool is_small(engine *e, call *c)
{
    if (c->size == CALL_UNSEEN)
        c->size = call_unfold_small(c, &e->pipeline) ? CALL_SMALL : CALL_LARGE;
    return c->size == CALL_SMALL;
}

/* Moves on to the call's next pass, or after its last to the next call. */
static bool next_pass(engine *e, call *c)
{
    progress made = (c->unfold ? c->unfold : call_unfold)(c, &e->pipeline);
    if (made == DONE)
        dequeue(e);
    return made != BLOCKED;
}

/* NCCL needs one order on all ranks. The rows of a wave use it in turn for their first piece, then
 * for their second, and so on. They all follow one schedule, so this order cannot deadlock. */
static uint64_t first_sequence(engine *e, const pass *p)
{
    if (!p->route.link || !p->route.link->ordered)
        return 0;
    if (e->nccl_wave.left == 0) {
        uint64_t fragments = p->shape.end_fragment - p->shape.next_fragment;
        uint64_t depth = (uint64_t)e->pipeline.depth;
        int uses =
            p->shape.parts * (!!(p->phases_run & WITH_GATHER) + !!(p->phases_run & WITH_BROADCAST));
        e->nccl_wave.left = e->nccl_wave.width = fragments < depth ? fragments : depth;
        e->nccl_wave.sequence = e->nccl_wave.end_sequence;
        e->nccl_wave.end_sequence += e->nccl_wave.width * (uint64_t)uses;
    }
    e->nccl_wave.left--;
    return e->nccl_wave.sequence++;
}

static void add_pass(row *r, call *c, const pass *p)
{
    assert(r->count < MAX_FUSED);
    r->calls[r->count] = c;
    r->passes[r->count++] = p;
    c->fragments_live++;
}

static bool is_same_route(const route *a, const route *b)
{
    return a->schedule == b->schedule && a->workspace == b->workspace && a->link == b->link &&
           a->staged == b->staged;
}

/* Takes small calls off the queue for as long as they fit the row. The first always does. */
static void fuse_small_calls(engine *e, row *r)
{
    const pass *first = &e->queue.ready.first->current;
    size_t scratch_used = 0;
    size_t message_used = 0;
    for (call *c; (c = e->queue.ready.first) && is_small(e, c);) {
        pass *passes[] = {&c->current, &c->tail};
        int count = c->tail.shape.end_fragment > 0 ? 2 : 1;
        for (int i = 0; i < count; i++) {
            passes[i]->scratch_offset = scratch_used;
            scratch_used += pass_scratch_bytes(passes[i]);
            message_used += padded_bytes(pass_largest_message(passes[i], &e->pipeline));
        }
        bool fits = r->count + count <= MAX_FUSED &&
                    scratch_used <= pass_room(first, &e->pipeline) &&
                    (e->pipeline.layout->nodes == 1 ||
                     message_used <= first->route.workspace->sizes.message_bytes);
        if (r->count > 0 && !(fits && is_same_route(&first->route, &c->current.route)))
            return;
        for (int i = 0; i < count; i++)
            add_pass(r, c, passes[i]);
        dequeue(e);
    }
}

/* In a flat pass each rank uses only its own slice's channel. Those differ between the ranks, so
 * they all take the tag of the row's first. */
static void start_channels(engine *e, row *r, int first_channel)
{
    const pipeline *flat = r->passes[0]->placement.flat;
    uint64_t sequence = first_sequence(e, r->passes[0]);
    r->is_flat = flat != NULL;
    e->rows_flat += r->is_flat;
    r->running =
        flat ? 1U << pipeline_own_slice(&e->pipeline) : UINT32_MAX >> (32 - e->pipeline.slices);
    for (int slice = 0; slice < e->pipeline.slices; slice++) {
        if (!(r->running >> slice & 1))
            continue;
        channel *ch = &e->channels[first_channel + slice];
        ch->pipeline = flat ? flat : &e->pipeline;
        ch->mailbox.tag = TAG_FIRST_CHANNEL + (flat ? first_channel : ch->number);
        channel_start(ch, r->passes, r->count, sequence, e->nccl_wave.width);
    }
}

/* It takes the next row of the ring even if another is free, so that all ranks use the same tags.
 */
static bool start_row(engine *e, call *c)
{
    int index = next_row(e);
    row *r = &e->rows[index];
    if (r->count > 0 || (c->current.fenced && e->rows_live > 0))
        return false;
    if (c->size == CALL_SMALL) {
        fuse_small_calls(e, r);
    } else {
        r->fragment = c->current;
        add_pass(r, c, &r->fragment);
        c->current.fenced = false;
        c->current.shape.next_fragment++;
    }
    start_channels(e, r, index * e->pipeline.slices);
    e->rows_live++;
    e->queue.rows_started++;
    return true;
}

/* A call that NCCL has gathered must not stop at the horizon. Another rank can finish it alone and
 * go to sleep, and would then never take part in the negotiation that ends the stop. */
static bool is_past_gathering(const call *c)
{
    return c && c->plan.body != BODY_PIPELINED && !(c->current.phases_run & WITH_GATHER);
}

/* New calls join the queue only here, between whole waves and after a finished pass has been
 * replaced. So they join at the same point on all ranks. */
static bool start_more(engine *e)
{
    call *c = e->queue.ready.first;
    /* The pass has no fragments left to start. So has a new call's, which is zeroed. */
    if (c && !is_small(e, c) && c->current.shape.next_fragment == c->current.shape.end_fragment)
        return next_pass(e, c);
    bool may_change = e->nccl_wave.left == 0 && !is_past_gathering(c);
    if (may_change && queue_is_held(&e->queue))
        return false;
    if (may_change && queue_advance(&e->queue))
        return true;
    return c && start_row(e, c);
}

/* ---- Advancing them ------------------------------------------------------------------------ */

bool engine_poll(engine *e)
{
    int completed = 0;
    if (latch_error(e->failure, request_set_test(&e->requests, &completed)) || completed == 0)
        return false;
    pace_note(&e->pace, completed, e->pipeline.depth);
    return true;
}

/* Large messages stand still in their handshakes while either end sleeps. Some MPIs shake hands
 * over small ones too, and other ranks of the node, threads and GPUs add a few steps each. */
double engine_slack(const engine *e)
{
    enum { ALONE = 3, WITH_OTHERS = 11 };
    if (e->requests.has_handshakes)
        return 0;
    int wakings = ALONE;
    for (const row *r = e->rows; r < e->rows + e->pipeline.depth; r++) {
        const pass *p = r->count > 0 ? r->passes[0] : NULL;
        if (p && (p->route.link || pass_executor(p)->offload || executor_is_gpu(pass_executor(p))))
            wakings = WITH_OTHERS;
    }
    return pace_slack(&e->pace, e->rows_live, wakings);
}

/* Within one node only flat passes send messages. */
static bool poll_if_sending(engine *e)
{
    return (e->pipeline.layout->nodes == 1 ? e->rows_flat : e->rows_live) > 0 && engine_poll(e);
}

static bool is_in_mid_pass(const call *c)
{
    const pass_shape *shape = c ? &c->current.shape : NULL;
    return shape && shape->next_fragment > 0 && shape->next_fragment < shape->end_fragment;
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
    if (r->count > 0 && !r->running) {
        for (int i = 0; i < r->count; i++) {
            assert(r->calls[i]->fragments_live > 0);
            r->calls[i]->fragments_live--;
            finish_if_done(e, r->calls[i]);
        }
        r->count = 0;
        e->rows_live--;
        e->rows_flat -= r->is_flat;
        if (e->rows_live == 0 && !is_in_mid_pass(e->queue.ready.first)) {
            e->pace = (pace){0};
            e->requests.has_handshakes = false;
        }
    }
    return moved;
}

bool engine_progress(engine *e)
{
    bool moved = false;
    while (*e->failure == HVD_OK && start_more(e))
        moved = true;
    moved |= poll_if_sending(e);
    /* The rows are used as a ring, so the next one is the oldest, and it goes first. */
    for (int age = 0; age < e->pipeline.depth && e->rows_live > 0 && *e->failure == HVD_OK; age++) {
        if (advance_row(e, (next_row(e) + age) % e->pipeline.depth)) {
            moved = true;
            poll_if_sending(e);
        }
    }
    return moved;
}
