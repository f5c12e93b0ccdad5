#include "src/engine/merge.h"

#include "src/base/hash.h"

/* Partial sums travel wide. Results travel in the call's own type, and so does one rank's data,
 * unless they are on a grid, which scaling or narrowing would leave. */
static element message_kind(const pass *p, bool result, bool leaf)
{
    bool narrow = result || (leaf && !p->node && p->what.prescale == 1 && p->origin == FROM_INPUTS);
    return narrow && !p->on_grid ? (element)p->what.type : pass_wide(p);
}

static element incoming_kind(const pass *p, const step *s)
{
    return message_kind(p, s->kind == STEP_RELAY, s->from_terms == 1);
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

static message_form form_of(const pass *p, size_t count, int terms, element kind, const void *place)
{
    if (p->format.codec)
        return (message_form){codec_bytes(&p->format, count, terms), NULL};
    if (p->packer)
        return (message_form){packed_header_bytes(count) + count * element_size(kind), NULL};
    return (message_form){count * element_size(kind), place};
}

message_form merge_incoming_form(const pass *p, const step *s, span of)
{
    return form_of(p, of.count, s->from_terms, incoming_kind(p, s), incoming_place(p, s, of.first));
}

message_form merge_outgoing_form(const piece *p, const step *s)
{
    return form_of(p->pass, p->count, p->terms, outgoing_kind(p->pass, s), outgoing_place(p, s));
}

size_t merge_bytes_used(const pass *p, const void *message, size_t room)
{
    size_t used = room;
    if (room > 0 && p->packer)
        used = *(const uint32_t *)message;
    else if (room > 0 && pass_varies(p))
        used = GROUP_PREFIX + (size_t) * (const uint32_t *)((const char *)message + GROUP_PREFIX);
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

/* The node's contribution as one operand, which may take a kernel. It is `wide` if asked. */
static operand summed(const piece *p, bool wide)
{
    if (is_summed(p) && (!wide || p->own.kind == pass_wide(p->pass)))
        return p->own;
    exact_job sum = node_sum(p, p->pass->space->tracks[p->track].gathered);
    SPACE_RUN(p->pass->space, p->track, exact_kernels, &sum);
    return (operand){sum.output, sum.wide, 1};
}

void merge_feed(piece *p)
{
    const pass *in = p->pass;
    /* With feedback, all but the packers work in the residual itself. */
    bool in_residual = in->feedback && !in->packer;
    feed_job job = {.count = p->count,
                    .by = p->state,
                    .kind = element_wide(in->what.type, HVD_SUM),
                    .wide = pass_wide(in),
                    .own = summed(p, true).data,
                    .output =
                        in_residual ? p->state.residual : in->space->tracks[p->track].gathered,
                    .grid = in->feedback ? in->grid : 0};
    SPACE_RUN(in->space, p->track, feed_kernels, &job);
    p->own = (operand){job.output, job.wide, 1};
    p->other_count = 0;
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
    SPACE_RUN(where, p->track, exact_kernels, &job);
}

static void queue_packer(const piece *p, bool unpacks, element kind, const void *values,
                         const void *packed)
{
    packing_job job = {unpacks,       (hvd_type)kind, p->count,
                       p->pass->grid, (void *)values, (uint8_t *)packed};
    SPACE_RUN(p->pass->space, p->track, p->pass->packer->extras->packers, &job);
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
        SPACE_RUN(in->space, p->track, exact_kernels, &job);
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
    codec_job job = codec_job_for(&in->format, p->count, in->what.type);
    job.first_block = p->first / BLOCK;
    job.call_seed = (uint32_t)in->seed;
    job.use = (uint32_t)in->use;
    job.own_seed = seed_of(in, node);
    job.shared = in->shared;
    job.incoming =
        codec_encoding(&in->format, incoming, seed_of(in, s->kind == STEP_RELAY ? NOBODY : s->from),
                       s->from_terms);

    if (s->kind != STEP_RELAY) {
        job.own = job.sum = in->space->tracks[p->track].sum;
        job.outgoing = codec_encoding(
            &in->format, outgoing, seed_of(in, s->kind == STEP_FINISH ? NOBODY : node), p->terms);
        job.feedback = in->feedback;
        job.momentum = p->state.momentum;
    }
    if (job.feedback || (s->own && in->origin == FROM_RESIDUAL)) {
        job.own = p->state.residual;
        job.own_type = (hvd_type)pass_wide(in);
    } else if (s->own) {
        operand own = summed(p, false);
        job.own = own.data;
        job.own_type = (hvd_type)own.kind;
    }
    if (s->kind != STEP_REDUCE) {
        job.output = p->output;
        job.scale = in->what.postscale / in->what.divisor;
    }
    SPACE_RUN(in->space, p->track, in->format.codec->kernels, &job);
}

void merge_queue(const piece *p, const step *s, int node, const void *incoming, void *outgoing)
{
    if (p->pass->format.codec)
        queue_coded(p, s, node, incoming, outgoing);
    else if (p->pass->packer)
        queue_packed(p, s, incoming, outgoing);
    else
        queue_exact(p, s, incoming, outgoing);
}
