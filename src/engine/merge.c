#include "src/engine/merge.h"

#include "src/base/hash.h"

/* Partial sums travel wide. Results travel in the call's own type, and so does one rank's data. */
static element partial_kind(const pass *p, bool leaf)
{
    return leaf && !p->node && p->what.prescale == 1 ? (element)p->what.type : pass_wide(p);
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

message_form merge_incoming_form(const pass *p, const step *s, span of)
{
    if (p->codec)
        return (message_form){codec_bytes(p->codec, of.count), NULL};
    size_t size = element_size(p->what.type);
    if (s->kind == STEP_RELAY)
        return (message_form){of.count * size, (char *)p->what.output + of.first * size};
    return (message_form){of.count * element_size(partial_kind(p, s->from_leaf)), NULL};
}

message_form merge_outgoing_form(const piece *p, const step *s)
{
    if (p->pass->codec)
        return (message_form){codec_bytes(p->pass->codec, p->count), NULL};
    if (s->kind == STEP_FINISH)
        return (message_form){p->count * element_size(p->pass->what.type), p->output};
    element kind = partial_kind(p->pass, is_leaf(s));
    bool as_it_is = is_leaf(s) && is_summed(p) && p->own.data == p->input && p->own.kind == kind;
    return (message_form){p->count * element_size(kind), as_it_is ? p->input : NULL};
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
    job.last = (operand){incoming, partial_kind(p->pass, s->from_leaf), 1};
    if (s->kind == STEP_FINISH)
        reduction_finish(&p->pass->what, &job, p->output);
    where->exact(where, p->track, &job);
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
    else
        queue_exact(p, s, incoming, outgoing);
}
