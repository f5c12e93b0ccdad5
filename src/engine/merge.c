#include "src/engine/merge.h"

#include "src/base/hash.h"

/* Partial sums travel wide. Results travel in the call's own type, and so does one rank's data,
 * unless they are on a grid, which scaling or narrowing would leave. */
static element message_kind(const pass *p, bool result, bool leaf)
{
    bool narrow = result || (leaf && !p->node && p->what.prescale == 1);
    return narrow && !p->on_grid ? (element)p->what.type : pass_wide(p);
}

static element incoming_kind(const pass *p, const step *s)
{
    return message_kind(p, s->kind == STEP_RELAY, s->from_leaf);
}

static bool is_leaf(const step *s)
{
    return s->kind == STEP_REDUCE && s->own && s->from == NOBODY;
}

/* Whether the node's contribution stands in memory, ready to use. */
static bool is_summed(const piece *p)
{
    return p->other_count == 0 && p->own.scale == 1;
}

static element outgoing_kind(const pass *p, const step *s)
{
    return message_kind(p, s->kind == STEP_FINISH, is_leaf(s));
}

/* Where an exact message can stand in the caller's memory, or NULL. */
static const void *incoming_place(const pass *p, const step *s, size_t first)
{
    bool fits = s->kind == STEP_RELAY && !p->on_grid;
    return fits ? (char *)p->what.output + first * element_size(p->what.type) : NULL;
}

static const void *outgoing_place(const piece *p, const step *s)
{
    if (p->pass->on_grid)
        return NULL;
    if (s->kind == STEP_FINISH)
        return p->output;
    bool as_it_is = is_leaf(s) && is_summed(p) && p->own.data == p->input &&
                    p->own.kind == outgoing_kind(p->pass, s);
    return as_it_is ? p->input : NULL;
}

static message_form form_of(const pass *p, size_t count, element kind, const void *place)
{
    if (p->codec)
        return (message_form){codec_bytes(p->codec, count), NULL};
    if (p->packer)
        return (message_form){packed_header_bytes(count) + count * element_size(kind), NULL};
    return (message_form){count * element_size(kind), place};
}

message_form merge_incoming_form(const pass *p, const step *s, span of)
{
    return form_of(p, of.count, incoming_kind(p, s), incoming_place(p, s, of.first));
}

message_form merge_outgoing_form(const piece *p, const step *s)
{
    return form_of(p->pass, p->count, outgoing_kind(p->pass, s), outgoing_place(p, s));
}

size_t merge_bytes_used(const pass *p, const void *message, size_t room)
{
    size_t used = p->packer && room > 0 ? *(const uint32_t *)message : room;
    return used < room ? used : room;
}

/* The node's contribution, left wide in `output`. */
static exact_job node_sum(const piece *p, void *output)
{
    exact_job job = exact_job_for(p->count, p->pass->what.op, pass_wide(p->pass), output);
    job.first = p->own;
    job.others = p->others;
    job.other_count = p->other_count;
    job.other_stride = p->other_stride;
    return job;
}

static void queue_exact(const piece *p, const step *s, const void *incoming, void *outgoing)
{
    if (s->kind == STEP_RELAY || (is_leaf(s) && outgoing == p->input))
        return; /* MPI works on the caller's buffers directly */
    space *where = p->pass->space;
    char *held = where->tracks[p->track].sum;
    exact_job job = node_sum(p, outgoing ? outgoing : held);
    if (!s->own)
        job.first = (operand){held, job.wide, 1};
    job.last = (operand){incoming, incoming_kind(p->pass, s), 1};
    job.grid = s->own ? p->pass->grid : 0;
    if (s->kind == STEP_FINISH && !p->pass->on_grid)
        reduction_finish(&p->pass->what, &job, p->output);
    where->exact(where, p->track, &job);
}

static void queue_packer(const piece *p, bool unpacks, element kind, const void *values,
                         const void *packed)
{
    packing_job job = {unpacks,       (hvd_type)kind, p->count,
                       p->pass->grid, (void *)values, (uint8_t *)packed};
    p->pass->space->pack(p->pass->space, p->track, p->pass->packer, &job);
}

static void queue_packed(const piece *p, const step *s, const void *incoming, void *outgoing)
{
    const pass *in = p->pass;
    const scratch *room = &in->space->tracks[p->track];
    const void *arrived = NULL;
    void *leaving = NULL;
    if (incoming) {
        arrived = incoming_place(in, s, p->first);
        arrived = arrived ? arrived : room->arrived;
        queue_packer(p, true, incoming_kind(in, s), arrived, incoming);
    }
    if (outgoing || s->kind == STEP_FINISH) {
        leaving = (void *)outgoing_place(p, s);
        leaving = leaving ? leaving : room->leaving;
    }
    queue_exact(p, s, arrived, leaving);
    if (outgoing)
        queue_packer(p, false, outgoing_kind(in, s), leaving, outgoing);

    if (in->on_grid && s->kind != STEP_REDUCE) {
        exact_job job = exact_job_for(p->count, in->what.op, pass_wide(in), NULL);
        job.first.data = s->kind == STEP_FINISH ? leaving : arrived;
        reduction_finish(&in->what, &job, p->output);
        in->space->exact(in->space, p->track, &job);
    }
}

/* Each sender draws its own random numbers. Results are drawn as NOBODY's, as all ranks decode
 * them without knowing their owner. */
static uint32_t seed_of(const pass *p, int sender)
{
    return (uint32_t)hash_word(p->seed, (uint64_t)sender);
}

static void queue_coded(const piece *p, const step *s, int node, const void *incoming,
                        void *outgoing)
{
    const pass *in = p->pass;
    const scratch *room = &in->space->tracks[p->track];
    codec_job job = codec_job_for(in->codec, p->count, in->what.type);
    job.first_block = p->first / BLOCK;
    job.shared = in->shared;
    job.incoming = incoming;
    job.incoming_seed = seed_of(in, s->kind == STEP_RELAY ? NOBODY : s->from);

    if (s->kind != STEP_RELAY) {
        job.own = job.sum = room->sum;
        job.outgoing = outgoing;
        job.outgoing_seed = seed_of(in, s->kind == STEP_FINISH ? NOBODY : node);
    }
    if (s->own) {
        operand own = p->own;
        if (!is_summed(p)) {
            exact_job sum = node_sum(p, room->gathered);
            in->space->exact(in->space, p->track, &sum);
            own = (operand){sum.output, sum.wide, 1};
        }
        job.own = own.data;
        job.own_type = (hvd_type)own.kind;
    }
    if (s->kind != STEP_REDUCE) {
        job.output = p->output;
        job.scale = in->what.postscale / in->what.divisor;
    }
    in->space->code(in->space, p->track, in->codec->codec, &job);
}

void merge_queue(const piece *p, const step *s, int node, const void *incoming, void *outgoing)
{
    if (p->pass->codec)
        queue_coded(p, s, node, incoming, outgoing);
    else if (p->pass->packer)
        queue_packed(p, s, incoming, outgoing);
    else
        queue_exact(p, s, incoming, outgoing);
}
