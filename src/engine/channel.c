#include "src/engine/channel.h"

#include "src/engine/form.h"
#include "src/engine/merge.h"

/* It speaks for all in a shared row. */
static const pass *lead(const channel *t)
{
    return t->pieces->pass;
}

/* The schedule's members are the nodes, counted from the root. */
static int own_member(const channel *t)
{
    int member = t->pipeline->layout->node - lead(t)->root;
    return member < 0 ? member + t->pipeline->layout->nodes : member;
}

static step step_at(const channel *t, int index)
{
    if (lead(t)->with_servers)
        return served_step(lead(t)->service, own_member(t), index);
    return lead(t)->schedule->step_at(own_member(t), t->pipeline->layout->nodes, index);
}

static int slice_of(const channel *t)
{
    return t->number % t->pipeline->slices;
}

static span span_of(const channel *t, const piece *p, const step *s)
{
    return pass_piece(p->pass, slice_of(t), s->part, t->fragment);
}

static int rank_on(const channel *t, int member)
{
    const layout *l = lead(t)->with_servers ? lead(t)->with_servers : t->pipeline->layout;
    return layout_leader(l, (member + lead(t)->root) % l->nodes, slice_of(t));
}

static bool crosses(const channel *t)
{
    return t->pieces->drives && (lead(t)->stages & STAGE_CROSS);
}

static message_form form_to_receive(const channel *t, const step *s)
{
    message_form all = {0};
    EACH_PIECE (p, t->pieces) {
        portion at = pass_place(p->pass, slice_of(t), s->part, span_of(t, p, s));
        message_form own = incoming_form(p->pass, s, at.count, at.output);
        all =
            (message_form){next_portion(all.bytes) + own.bytes, t->pieces->next ? NULL : own.place};
    }
    return all;
}

static message_form form_to_send(const channel *t)
{
    message_form all = {0};
    EACH_PIECE (p, t->pieces) {
        message_form own = outgoing_form(p, &t->step);
        all =
            (message_form){next_portion(all.bytes) + own.bytes, t->pieces->next ? NULL : own.place};
    }
    return all;
}

static bool brings_nothing(const channel *t, const step *s)
{
    EACH_PIECE (p, t->pieces)
        if (s->from != NOBODY && span_of(t, p, s).count > 0)
            return false;
    return true;
}

static void post_receives(channel *t)
{
    for (; t->looked_ahead < t->steps && mailbox_can_expect(&t->mailbox); t->looked_ahead++) {
        step ahead = step_at(t, t->looked_ahead);
        if (brings_nothing(t, &ahead))
            continue;
        message_form form = form_to_receive(t, &ahead);
        message incoming = mailbox_message(&t->mailbox, form.place, form.bytes);
        if (latch_error(t->failure, mailbox_expect(&t->mailbox, incoming, rank_on(t, ahead.from))))
            return;
    }
}

static void place_piece(const channel *t, piece *p, int terms)
{
    const reduction *what = &p->pass->what;
    span of = span_of(t, p, &t->step);
    p->first = of.first;
    p->count = of.count;
    portion at = pass_place(p->pass, slice_of(t), t->step.part, of);
    p->input = at.input;
    p->output = at.output;
    p->own = (operand){p->input, what->type, what->prescale};
    p->other_count = 0;
    p->terms = terms;
    bool has_state = p->drives && p->pass->origin != FROM_INPUTS;
    p->state = has_state ? pass_state_at(p->pass, slice_of(t), of.first) : (feeding){0};
    if (p->pass->origin == FROM_RESIDUAL)
        p->own = (operand){p->state.residual, pass_wide(p->pass), 1};
}

static void begin_step(channel *t, int index)
{
    t->index = index;
    t->phase = 0;
    if (index == t->steps)
        return;
    t->step = step_at(t, index);
    int own_terms = lead(t)->at_server.zeros ? 0 : 1;
    int terms = (t->step.own ? own_terms : t->held_terms) + t->step.from_terms;
    if (t->step.kind == STEP_REDUCE && t->step.to == NOBODY)
        t->held_terms = terms;
    EACH_PIECE (p, t->pieces)
        place_piece(t, p, terms);
    t->waiting_since = 0;
}

/* ---- Books --------------------------------------------------------------------------------- */

static void mark(const channel *t, const char *activity, double began, double ended)
{
    int members = 0;
    const char *names[MAX_FUSED];
    if (!*t->timeline)
        return;
    EACH_PIECE (p, t->pieces)
        names[members++] = p->pass->account->name;
    timeline_activity(*t->timeline, t, activity, names, members, began, ended);
}

/* A shared row's time goes to its passes by their sizes. */
static void book_work(const channel *t, const char *activity, double began)
{
    double ended = seconds_now();
    size_t total = 0;
    EACH_PIECE (p, t->pieces)
        total += p->count;
    EACH_PIECE (p, t->pieces)
        p->pass->account->work_seconds += (ended - began) * (double)p->count / (double)total;
    mark(t, activity, began, ended);
}

/* Its padding goes to the first. */
static void book_bytes(const channel *t, size_t bytes)
{
    const step result = {.kind = STEP_RELAY, .from_terms = t->pipeline->layout->nodes};
    EACH_PIECE (p, t->pieces->next) {
        size_t own = t->step.kind == STEP_REDUCE
                         ? outgoing_form(p, &t->step).bytes
                         : incoming_form(p->pass, &result, p->count, NULL).bytes;
        p->pass->account->wire_bytes += own;
        bytes -= own;
    }
    lead(t)->account->wire_bytes += bytes;
}

static const char *activity_of(const channel *t)
{
    bool codes = lead(t)->format.codec || lead(t)->packer;
    if (t->step.kind == STEP_RELAY)
        return codes ? "decode" : "copy";
    if (t->step.from == NOBODY)
        return codes ? "encode" : "copy";
    return codes ? "decode, add, encode" : "add";
}

/* ---- The phases of a step. Each starts once the work that the one before queued has run. ---- */

static progress ticketed(channel *t, progress made)
{
    if (made == DONE)
        t->pieces->ticket += t->ticket_stride;
    return made;
}

static progress gather(channel *t)
{
    const pass *p = lead(t);
    if (!t->step.own || !p->node || !(p->stages & STAGE_GATHER))
        return DONE;
    return ticketed(t, p->node->gather(p->node, t->pieces));
}

static progress prepare(channel *t)
{
    bool plain = !t->pieces->next && !lead(t)->format.codec && lead(t)->origin == FROM_INPUTS;
    if (!plain && t->step.own && t->pieces->drives && !pieces_are_empty(t->pieces) &&
        (lead(t)->stages & STAGE_CROSS || lead(t)->origin == FROM_FEED)) {
        double start = seconds_now();
        merge_prepare(t->pieces);
        book_work(t, "prepare", start);
    }
    return DONE;
}

static void queue_copy(const channel *t, void *to, const void *from, size_t bytes)
{
    if (to != from)
        lead(t)->space->copy(lead(t)->space, t->number, to, from, bytes);
}

static progress merge(channel *t)
{
    if (!crosses(t) || pieces_are_empty(t->pieces))
        return DONE;
    const step *s = &t->step;
    const message *in = s->from == NOBODY ? &(message){0} : mailbox_arrived(&t->mailbox);
    if (*t->timeline && s->from != NOBODY && !t->waiting_since)
        t->waiting_since = seconds_now();
    if (!in || (s->to != NOBODY && !mailbox_can_send(&t->mailbox)))
        return BLOCKED;
    if (s->kind == STEP_REPEAT) {
        t->outgoing = mailbox_latest_sent(&t->mailbox);
        return DONE;
    }

    message out = {0};
    if (s->kind != STEP_RELAY && s->to != NOBODY) {
        message_form form = form_to_send(t);
        out = mailbox_message(&t->mailbox, form.place, form.bytes);
    }
    double start = seconds_now();
    if (t->waiting_since)
        mark(t, "transfer", t->waiting_since, start);
    queue_copy(t, in->data, in->wire, bytes_used(lead(t), in->wire, in->bytes));
    merge_queue(t->pieces, s, t->pipeline->layout->node, in->data, out.data);
    queue_copy(t, out.wire, out.data, out.bytes);
    book_work(t, activity_of(t), start);
    t->outgoing = s->kind == STEP_RELAY ? *in : out;
    return DONE;
}

static progress send(channel *t)
{
    if (t->pieces->borrowed)
        lead(t)->node->release(lead(t)->node, t->pieces);
    t->pieces->borrowed = false;
    if (!crosses(t) || pieces_are_empty(t->pieces))
        return DONE;
    if (t->step.to != NOBODY) {
        t->outgoing.bytes = bytes_used(lead(t), t->outgoing.wire, t->outgoing.bytes);
        if (latch_error(t->failure, mailbox_send(&t->mailbox, t->outgoing, rank_on(t, t->step.to))))
            return BLOCKED;
        book_bytes(t, t->outgoing.bytes);
    }
    if (t->step.from != NOBODY) {
        mailbox_take(&t->mailbox);
        post_receives(t);
    }
    return DONE;
}

static progress share(channel *t)
{
    const pass *p = lead(t);
    bool keeps = t->step.kind == STEP_FINISH || t->step.kind == STEP_RELAY;
    if (!keeps || !p->node || !(p->stages & STAGE_SHARE))
        return DONE;
    return ticketed(t, p->node->share(p->node, t->pieces));
}

static progress (*const phases[])(channel *) = {gather, prepare, merge, send, share};

/* A CUDA-aware MPI gets only the channel's own buffers: the caller's may be of a kind that it
 * cannot share, such as pool memory, and in place kernels still read them when receives are posted.
 */
static char *staging_for(const pass *p, const scratch *room)
{
    if (p->staged)
        return room->staging;
    return p->space->lanes == LANES_CUDA ? room->messages : NULL;
}

void channel_start(channel *t, const pass *const *passes, int members, uint64_t ticket,
                   uint64_t stride)
{
    const pass *p = passes[0];
    for (int m = 0; m < members; m++)
        t->pieces[m] = (piece){.next = m + 1 < members ? &t->pieces[m + 1] : NULL,
                               .pass = passes[m],
                               .channel = t->number,
                               .drives = p->undivided || pipeline_leads(t->pipeline, t->number),
                               .ticket = ticket};
    t->ticket_stride = stride;
    t->fragment = p->first_fragment;
    t->steps = p->with_servers ? served_steps(p->service, own_member(t))
                               : p->schedule->steps(own_member(t), t->pipeline->layout->nodes);
    t->unordered = p->with_servers && own_member(t) == 0 && crosses(t) ? p->service.servers : 0;
    if (t->unordered > 0)
        order_write(&t->order, p);
    begin_step(t, 0);

    const scratch *room = &p->space->channels[t->number];
    if (pass_varies(p) && p->space->message_room < LARGEST_VARYING_GROUP)
        mailbox_reset(&t->mailbox, room->gathered, NULL, LARGEST_VARYING_GROUP); /* all is free */
    else
        mailbox_reset(&t->mailbox, room->messages, staging_for(p, room), p->space->message_room);
    t->looked_ahead = 0;
    if (crosses(t))
        post_receives(t);
}

/* A server with nothing to do gets none, since no result would show that it has kept up. */
static bool send_orders(channel *t)
{
    for (; t->unordered > 0 && mailbox_can_send(&t->mailbox); t->unordered--) {
        int server = lead(t)->parts - t->unordered;
        message m = mailbox_message(&t->mailbox, &t->order, sizeof t->order);
        if (pass_piece(lead(t), slice_of(t), server, t->fragment).count > 0 &&
            latch_error(t->failure, mailbox_send(&t->mailbox, m, rank_on(t, server))))
            return false;
    }
    return t->unordered == 0;
}

progress channel_progress(channel *t)
{
    if (!send_orders(t))
        return BLOCKED;
    if (t->index == t->steps)
        return mailbox_all_sent(&t->mailbox) ? DONE : BLOCKED;
    space *where = lead(t)->space;
    progress made = BLOCKED;
    while (*t->failure == HVD_OK && where->idle(where, t->number)) {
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
