#include "src/engine/track.h"

#include "src/engine/merge.h"

static step step_at(const track *t, int index)
{
    return t->piece.pass->schedule->step_at(t->crew->layout->node, t->crew->layout->nodes, index);
}

static int slice_of(const track *t)
{
    return t->piece.track % t->crew->slices;
}

static span span_of(const track *t, const step *s)
{
    return pass_piece(t->piece.pass, slice_of(t), s->part, t->fragment);
}

static int rank_on(const track *t, int node)
{
    return layout_driver(t->crew->layout, node, slice_of(t));
}

static bool crosses(const track *t)
{
    return t->piece.drives && (t->piece.pass->stages & STAGE_CROSS);
}

static void post_receives(track *t)
{
    for (; t->looked_ahead < t->steps && mailbox_can_expect(&t->mailbox); t->looked_ahead++) {
        step ahead = step_at(t, t->looked_ahead);
        span of = span_of(t, &ahead);
        if (ahead.from == NOBODY || of.count == 0)
            continue;
        message_form form = merge_incoming_form(t->piece.pass, &ahead, of);
        message incoming = mailbox_message(&t->mailbox, form.place, form.bytes);
        if (!note(t->failure, mailbox_expect(&t->mailbox, incoming, rank_on(t, ahead.from))))
            return;
    }
}

static void begin_step(track *t, int index)
{
    t->index = index;
    t->phase = 0;
    if (index == t->steps)
        return;
    t->step = step_at(t, index);
    piece *p = &t->piece;
    const reduction *what = &p->pass->what;
    span of = span_of(t, &t->step);
    p->first = of.first;
    p->count = of.count;
    p->input = (const char *)what->input + of.first * element_size(what->type);
    p->output = (char *)what->output + of.first * element_size(what->type);
    p->own = (operand){p->input, what->type, what->prescale};
    p->other_count = 0;
    p->terms = (t->step.own ? 1 : t->held_terms) + t->step.from_terms;
    if (t->step.kind == STEP_REDUCE && t->step.to == NOBODY)
        t->held_terms = p->terms;
    bool has_state = p->drives && p->pass->origin != FROM_INPUTS;
    p->state = has_state ? pass_state_at(p->pass, slice_of(t), of.first) : (feeding){0};
}

/* ---- The phases of a step. Each starts once the work that the one before queued has run. ---- */

static progress ticketed(track *t, progress made)
{
    if (made == DONE)
        t->piece.ticket += t->ticket_stride;
    return made;
}

static progress gather(track *t)
{
    const pass *p = t->piece.pass;
    if (!t->step.own || !p->node || !(p->stages & STAGE_GATHER))
        return DONE;
    return ticketed(t, p->node->gather(p->node, &t->piece));
}

static progress feed(track *t)
{
    piece *p = &t->piece;
    if (p->pass->origin == FROM_FEED && t->step.own && p->drives && p->count > 0) {
        double start = seconds_now();
        merge_feed(p);
        t->totals->work_seconds += seconds_now() - start;
    }
    return DONE;
}

static void queue_copy(const track *t, void *to, const void *from, size_t bytes)
{
    if (to != from)
        t->piece.pass->space->copy(t->piece.pass->space, t->piece.track, to, from, bytes);
}

static progress merge(track *t)
{
    if (!crosses(t) || t->piece.count == 0)
        return DONE;
    const step *s = &t->step;
    const message *in = s->from == NOBODY ? &(message){0} : mailbox_arrived(&t->mailbox);
    if (!in || (s->to != NOBODY && !mailbox_can_send(&t->mailbox)))
        return BLOCKED;
    if (s->kind == STEP_REPEAT) {
        t->outgoing = mailbox_latest_sent(&t->mailbox);
        return DONE;
    }

    message out = {0};
    if (s->kind != STEP_RELAY && s->to != NOBODY) {
        message_form form = merge_outgoing_form(&t->piece, s);
        out = mailbox_message(&t->mailbox, form.place, form.bytes);
    }
    double start = seconds_now();
    queue_copy(t, in->data, in->wire, merge_bytes_used(t->piece.pass, in->wire, in->bytes));
    merge_queue(&t->piece, s, t->crew->layout->node, in->data, out.data);
    queue_copy(t, out.wire, out.data, out.bytes);
    t->totals->work_seconds += seconds_now() - start;
    t->outgoing = s->kind == STEP_RELAY ? *in : out;
    return DONE;
}

static progress send(track *t)
{
    if (t->piece.borrowed)
        t->piece.pass->node->release(t->piece.pass->node, &t->piece);
    t->piece.borrowed = false;
    if (!crosses(t) || t->piece.count == 0)
        return DONE;
    if (t->step.to != NOBODY) {
        t->outgoing.bytes = merge_bytes_used(t->piece.pass, t->outgoing.wire, t->outgoing.bytes);
        if (!note(t->failure, mailbox_send(&t->mailbox, t->outgoing, rank_on(t, t->step.to))))
            return BLOCKED;
        t->totals->wire_bytes += t->outgoing.bytes;
    }
    if (t->step.from != NOBODY) {
        mailbox_take(&t->mailbox);
        post_receives(t);
    }
    return DONE;
}

static progress share(track *t)
{
    const pass *p = t->piece.pass;
    bool keeps = t->step.kind == STEP_FINISH || t->step.kind == STEP_RELAY;
    if (!keeps || !p->node || !(p->stages & STAGE_SHARE))
        return DONE;
    return ticketed(t, p->node->share(p->node, &t->piece));
}

static progress (*const phases[])(track *) = {gather, feed, merge, send, share};

/* A CUDA-aware MPI gets only the track's own buffers: the caller's may be of a kind that it cannot
 * share, such as pool memory, and in place kernels still read them when receives are posted. */
static char *staging_for(const pass *p, const scratch *room)
{
    if (p->staged)
        return room->staging;
    return p->space->lanes == LANES_CUDA ? room->messages : NULL;
}

void track_start(track *t, const pass *p, size_t fragment, uint64_t ticket, uint64_t stride)
{
    t->piece.pass = p;
    t->piece.drives = p->undivided || crew_drives(t->crew, t->piece.track);
    t->piece.ticket = ticket;
    t->ticket_stride = stride;
    t->fragment = fragment;
    t->steps = p->schedule->steps(t->crew->layout->node, t->crew->layout->nodes);
    begin_step(t, 0);

    const scratch *room = &p->space->tracks[t->piece.track];
    if (pass_varies(p) && p->space->message_room < LARGEST_VARYING_GROUP)
        mailbox_reset(&t->mailbox, room->gathered, NULL, LARGEST_VARYING_GROUP); /* all is free */
    else
        mailbox_reset(&t->mailbox, room->messages, staging_for(p, room), p->space->message_room);
    t->looked_ahead = 0;
    if (crosses(t))
        post_receives(t);
}

progress track_progress(track *t)
{
    if (t->index == t->steps)
        return mailbox_all_sent(&t->mailbox) ? DONE : BLOCKED;
    space *where = t->piece.pass->space;
    progress made = BLOCKED;
    while (*t->failure == HVD_OK && where->idle(where, t->piece.track)) {
        if (t->phase == sizeof phases / sizeof *phases) {
            begin_step(t, t->index + 1);
            return MOVED;
        }
        progress phase = phases[t->phase](t);
        if (phase == BLOCKED)
            break;
        t->phase += phase == DONE;
        made = MOVED;
    }
    return made;
}
