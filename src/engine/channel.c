/* A step of the schedule names a part, a node to receive from and a node to send to; either may be
 * NOBODY. Its kind says what to do between the two:
 *
 *   STEP_REDUCE  add what has arrived to this node's data or to the held sum, and send or hold that
 *   STEP_FINISH  add likewise; the sum is the part's result, so keep it and send it on
 *   STEP_RELAY   keep a result that has arrived, and forward its bytes untouched
 *   STEP_REPEAT  send the latest message again, to another node
 *
 * `adds_input` says that a sum starts from this node's data, and `from_terms` how many nodes' data
 * the arriving message holds.
 *
 * The five phases of a step are at the end of this file, with channel_progress, which runs them. */
#include "src/engine/channel.h"

#include "src/engine/merge.h"
#include "src/engine/payload.h"

static bool is_fused(const channel *ch)
{
    return ch->pieces->next != NULL;
}

/* All passes of a fused row have the same route and phases, so the first stands for them. */
static const pass *first_pass(const channel *ch)
{
    return ch->pieces->pass;
}

/* This node's position in the schedule. A broadcast counts from its root, and the rest from 0. */
static int own_position(const channel *ch)
{
    int position = ch->pipeline->layout->node - first_pass(ch)->placement.root;
    return position < 0 ? position + ch->pipeline->layout->nodes : position;
}

static step step_at(const channel *ch, int index)
{
    if (first_pass(ch)->serving.nodes)
        return served_step(first_pass(ch)->serving.counts, own_position(ch), index);
    return first_pass(ch)->route.schedule->step_at(own_position(ch), ch->pipeline->layout->nodes,
                                                   index);
}

static int slice_of(const channel *ch)
{
    return ch->number % ch->pipeline->slices;
}

static span span_of(const channel *ch, const piece *p, const step *s)
{
    return pass_piece_span(p->pass, slice_of(ch), s->part, ch->fragment);
}

/* The leader of this channel's slice on the node at that position. */
static int rank_at(const channel *ch, int position)
{
    const layout *l =
        first_pass(ch)->serving.nodes ? first_pass(ch)->serving.nodes : ch->pipeline->layout;
    return layout_leader(l, (position + first_pass(ch)->placement.root) % l->nodes, slice_of(ch));
}

static bool uses_network(const channel *ch)
{
    return ch->pieces->leads && (first_pass(ch)->phases_run & WITH_NETWORK);
}

/* A payload's `place` is the caller's memory if MPI can use that directly, as it never can for a
 * coded or a fused message. */
static payload payload_to_receive(const channel *ch, const step *s)
{
    payload all = {0};
    EACH_PIECE (p, ch->pieces) {
        portion at = pass_place(p->pass, slice_of(ch), s->part, span_of(ch, p, s));
        payload one = incoming_payload(p->pass, s, at.count, at.output);
        all = (payload){padded_bytes(all.bytes) + one.bytes, is_fused(ch) ? NULL : one.place};
    }
    return all;
}

static payload payload_to_send(const channel *ch)
{
    payload all = {0};
    EACH_PIECE (p, ch->pieces) {
        payload one = outgoing_payload(p, &ch->step);
        all = (payload){padded_bytes(all.bytes) + one.bytes, is_fused(ch) ? NULL : one.place};
    }
    return all;
}

static bool receives_nothing(const channel *ch, const step *s)
{
    EACH_PIECE (p, ch->pieces)
        if (s->from != NOBODY && span_of(ch, p, s).count > 0)
            return false;
    return true;
}

/* Receives are posted some steps ahead, so that a message seldom arrives unexpected. */
static void post_receives(channel *ch)
{
    for (; ch->next_receive < ch->steps && mailbox_can_receive(&ch->mailbox); ch->next_receive++) {
        step ahead = step_at(ch, ch->next_receive);
        if (receives_nothing(ch, &ahead))
            continue;
        payload contents = payload_to_receive(ch, &ahead);
        message incoming = mailbox_message(&ch->mailbox, contents.place, contents.bytes);
        if (latch_error(ch->failure,
                        mailbox_post_receive(&ch->mailbox, incoming, rank_at(ch, ahead.from))))
            return;
    }
}

/* Finds the step's piece in the caller's buffers and in the name's state. */
static void place_piece(const channel *ch, piece *p, int terms)
{
    const reduction *what = &p->pass->what;
    span of = span_of(ch, p, &ch->step);
    p->offset = of.first;
    p->count = of.count;
    portion at = pass_place(p->pass, slice_of(ch), ch->step.part, of);
    p->input = at.input;
    p->output = at.output;
    p->contribution = (operand){p->input, what->type, what->prescale};
    p->other_count = 0;
    p->terms = terms;
    bool has_state = p->leads && p->pass->source.origin != FROM_INPUTS;
    p->state = has_state ? pass_state_at(p->pass, slice_of(ch), of.first) : (feeding){0};
    if (p->pass->source.origin == FROM_RESIDUAL)
        p->contribution = (operand){p->state.residual, pass_wide(p->pass), 1};
}

static void begin_step(channel *ch, int index)
{
    ch->index = index;
    ch->phase = 0;
    if (index == ch->steps)
        return;
    ch->step = step_at(ch, index);
    /* A codec needs to know how many nodes' data a sum holds. A server has none of its own. */
    int own_terms = first_pass(ch)->serving.zeros ? 0 : 1;
    int terms = (ch->step.adds_input ? own_terms : ch->held_terms) + ch->step.from_terms;
    if (ch->step.kind == STEP_REDUCE && ch->step.to == NOBODY)
        ch->held_terms = terms;
    EACH_PIECE (p, ch->pieces)
        place_piece(ch, p, terms);
    ch->waiting_since = 0;
}

/* ---- Counters and the timeline ------------------------------------------------------------- */

static void trace(const channel *ch, const char *activity, double began, double ended)
{
    int count = 0;
    const char *names[MAX_FUSED];
    if (!*ch->timeline)
        return;
    EACH_PIECE (p, ch->pieces)
        names[count++] = p->pass->counters->name;
    timeline_activity(*ch->timeline, ch, activity, names, count, began, ended);
}

/* A fused row's time is divided among its passes by their sizes. */
static void count_work(const channel *ch, const char *activity, double began)
{
    double ended = seconds_now();
    size_t total = 0;
    EACH_PIECE (p, ch->pieces)
        total += p->count;
    EACH_PIECE (p, ch->pieces)
        p->pass->counters->work_seconds += (ended - began) * (double)p->count / (double)total;
    trace(ch, activity, began, ended);
}

/* A fused message's padding is counted for its first pass. */
static void count_bytes(const channel *ch, size_t bytes)
{
    const step result = {.kind = STEP_RELAY, .from_terms = ch->pipeline->layout->nodes};
    EACH_PIECE (p, ch->pieces->next) {
        size_t share = ch->step.kind == STEP_REDUCE
                           ? outgoing_payload(p, &ch->step).bytes
                           : incoming_payload(p->pass, &result, p->count, NULL).bytes;
        p->pass->counters->wire_bytes += share;
        bytes -= share;
    }
    first_pass(ch)->counters->wire_bytes += bytes;
}

static const char *activity_of(const channel *ch)
{
    bool codes = first_pass(ch)->coding.format.codec || first_pass(ch)->coding.packer;
    if (ch->step.kind == STEP_RELAY)
        return codes ? "decode" : "copy";
    if (ch->step.from == NOBODY)
        return codes ? "encode" : "copy";
    if (ch->step.adds_sent)
        return "decode";
    return codes ? "decode, add, encode" : "add";
}

/* ---- The phases of a step. Each starts once the work that the one before queued has run. ---- */

/* NCCL is used in one order on all ranks, so each use of the node link has a number. */
static progress advance_sequence(channel *ch, progress made)
{
    if (made == DONE)
        ch->pieces->sequence += ch->sequence_stride;
    return made;
}

/* The node's ranks hand their pieces to the leader. */
static progress gather(channel *ch)
{
    const pass *p = first_pass(ch);
    if (!ch->step.adds_input || !p->route.link || !(p->phases_run & WITH_GATHER))
        return DONE;
    return advance_sequence(ch, p->route.link->gather(p->route.link, ch->pieces));
}

/* The leader adds those up, with any residual and momentum. A lone exact piece skips this, because
 * the exact kernel adds the node's ranks in the merge. The timeline shows this as "prepare". */
static progress sum_node(channel *ch)
{
    const pass *p = first_pass(ch);
    bool is_plain = !is_fused(ch) && !p->coding.format.codec && p->source.origin == FROM_INPUTS;
    bool has_input = ch->step.adds_input && ch->pieces->leads && !pieces_are_empty(ch->pieces);
    bool only_gathers = !(p->phases_run & WITH_NETWORK) && p->source.origin != FROM_FEED;
    if (is_plain || !has_input || only_gathers)
        return DONE;
    double start = seconds_now();
    merge_node_sum(ch->pieces, &ch->step);
    count_work(ch, "prepare", start);
    return DONE;
}

static void queue_copy(const channel *ch, void *to, const void *from, size_t bytes)
{
    if (to != from)
        executor_copy(pass_executor(first_pass(ch)), ch->number, to, from, bytes);
}

/* Once the step's message has arrived, kernels decode it, add, and encode the one to send. */
static progress merge(channel *ch)
{
    if (!uses_network(ch) || pieces_are_empty(ch->pieces))
        return DONE;
    const step *s = &ch->step;
    const message *in = s->from == NOBODY ? &(message){0} : mailbox_arrived(&ch->mailbox);
    if (*ch->timeline && s->from != NOBODY && !ch->waiting_since)
        ch->waiting_since = seconds_now();
    if (!in || (s->to != NOBODY && !mailbox_can_send(&ch->mailbox)))
        return BLOCKED;
    if (s->kind == STEP_REPEAT) {
        ch->outgoing = mailbox_latest_sent(&ch->mailbox);
        return DONE;
    }

    message out = {0};
    if (s->kind != STEP_RELAY && s->to != NOBODY) {
        payload contents = payload_to_send(ch);
        out = mailbox_message(&ch->mailbox, contents.place, contents.bytes);
    }
    double start = seconds_now();
    if (ch->waiting_since)
        trace(ch, "transfer", ch->waiting_since, start);
    /* The two copies do nothing, unless GPU data is staged through host memory. */
    queue_copy(ch, in->data, in->wire, bytes_used(first_pass(ch), in->wire, in->bytes));
    merge_step(ch->pieces, s, ch->pipeline->layout->node, in->data,
               s->adds_sent ? mailbox_latest_sent(&ch->mailbox).data : out.data);
    queue_copy(ch, out.wire, out.data, out.bytes);
    count_work(ch, activity_of(ch), start);
    ch->outgoing = s->kind == STEP_RELAY ? *in : out;
    return DONE;
}

/* The kernels have run, so the message can leave, and what they have read can be reused. */
static progress send(channel *ch)
{
    if (ch->pieces->borrowed)
        first_pass(ch)->route.link->release(first_pass(ch)->route.link, ch->pieces);
    ch->pieces->borrowed = false;
    if (!uses_network(ch) || pieces_are_empty(ch->pieces))
        return DONE;
    if (ch->step.to != NOBODY) {
        ch->outgoing.bytes = bytes_used(first_pass(ch), ch->outgoing.wire, ch->outgoing.bytes);
        if (latch_error(ch->failure,
                        mailbox_send(&ch->mailbox, ch->outgoing, rank_at(ch, ch->step.to))))
            return BLOCKED;
        count_bytes(ch, ch->outgoing.bytes);
    }
    if (ch->step.from != NOBODY) {
        mailbox_consume(&ch->mailbox);
        post_receives(ch);
    }
    return DONE;
}

/* The node's ranks fetch a finished piece from the leader. */
static progress broadcast(channel *ch)
{
    const pass *p = first_pass(ch);
    bool keeps = ch->step.kind == STEP_FINISH || ch->step.kind == STEP_RELAY;
    if (!keeps || !p->route.link || !(p->phases_run & WITH_BROADCAST))
        return DONE;
    return advance_sequence(ch, p->route.link->broadcast(p->route.link, ch->pieces));
}

static progress (*const phases[])(channel *) = {gather, sum_node, merge, send, broadcast};

/* ---- Running a fragment -------------------------------------------------------------------- */

/* A CUDA-aware MPI gets only the channel's own buffers. The caller's may be of a kind that it
 * cannot share, such as pool memory, and kernels may still be reading them when a receive is
 * posted. */
static char *staging_for(const pass *p, const scratch *room)
{
    if (p->route.staged)
        return room->staging;
    return executor_is_gpu(pass_executor(p)) ? room->messages : NULL;
}

static void reset_mailbox(channel *ch, const pass *p)
{
    const workspace *w = p->route.workspace;
    const scratch *room = &w->channels[ch->number];
    /* Messages of varying size need more room. They take the other buffers, which such a pass does
     * not use. */
    if (pass_varies(p) && w->message_room < LARGEST_VARYING_GROUP)
        mailbox_reset(&ch->mailbox, room->node_sum, NULL, LARGEST_VARYING_GROUP);
    else
        mailbox_reset(&ch->mailbox, room->messages, staging_for(p, room), w->message_room);
}

void channel_start(channel *ch, const pass *const *passes, int count, uint64_t sequence,
                   uint64_t stride)
{
    const pass *p = passes[0];
    for (int i = 0; i < count; i++)
        ch->pieces[i] = (piece){.next = i + 1 < count ? &ch->pieces[i + 1] : NULL,
                                .pass = passes[i],
                                .channel = ch->number,
                                .leads = p->undivided || pipeline_leads(ch->pipeline, ch->number),
                                .sequence = sequence};
    ch->sequence_stride = stride;
    ch->fragment = p->shape.next_fragment;
    ch->steps = p->serving.nodes
                    ? served_steps(p->serving.counts, own_position(ch))
                    : p->route.schedule->steps(own_position(ch), ch->pipeline->layout->nodes);
    ch->orders_unsent = p->serving.nodes && own_position(ch) == 0 && uses_network(ch)
                            ? p->serving.counts.servers
                            : 0;
    if (ch->orders_unsent > 0)
        order_write(&ch->order, p);
    begin_step(ch, 0);
    reset_mailbox(ch, p);
    ch->next_receive = 0;
    if (uses_network(ch))
        post_receives(ch);
}

/* The first node tells each summation server which fragment is coming. A server with nothing to do
 * gets no order, since no result would show that it has kept up. */
static bool send_orders(channel *ch)
{
    for (; ch->orders_unsent > 0 && mailbox_can_send(&ch->mailbox); ch->orders_unsent--) {
        int server = first_pass(ch)->shape.parts - ch->orders_unsent;
        message order = mailbox_message(&ch->mailbox, &ch->order, sizeof ch->order);
        if (pass_piece_span(first_pass(ch), slice_of(ch), server, ch->fragment).count > 0 &&
            latch_error(ch->failure, mailbox_send(&ch->mailbox, order, rank_at(ch, server))))
            return false;
    }
    return ch->orders_unsent == 0;
}

progress channel_progress(channel *ch)
{
    if (!send_orders(ch))
        return BLOCKED;
    if (ch->index == ch->steps)
        return mailbox_all_sent(&ch->mailbox) ? DONE : BLOCKED;
    const executor *where = pass_executor(first_pass(ch));
    progress made = BLOCKED;
    while (*ch->failure == HVD_OK && executor_is_idle(where, ch->number)) {
        if (ch->phase == sizeof phases / sizeof *phases) {
            begin_step(ch, ch->index + 1);
            return MOVED;
        }
        progress phase = phases[ch->phase](ch);
        if (phase == BLOCKED)
            break;
        ch->phase += phase == DONE;
        made = MOVED;
    }
    return made;
}
