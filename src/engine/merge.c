/* A step's arithmetic is one of three kinds. An exact merge adds plain values. A coded merge is one
 * kernel that decodes, adds and encodes. A packed merge is an exact one between an unpacking and a
 * packing. merge_step, at the end of this file, picks among them.
 *
 * The functions here only describe jobs for the kernels. A batch hands those to the executor. */
#include "src/engine/merge.h"

#include "src/base/hash.h"
#include "src/engine/batch.h"
#include "src/engine/payload.h"

#include <float.h>
#include <math.h>

/* Where a channel keeps an unfinished sum between steps. */
static char *held_sum(const piece *p)
{
    return p->pass->route.workspace->channels[p->channel].held_sum + p->pass->scratch_offset;
}

/* Where it keeps the sum of the node's ranks. */
static char *node_sum_buffer(const piece *p)
{
    return p->pass->route.workspace->channels[p->channel].node_sum + p->pass->scratch_offset;
}

/* Another thread helps only if there is encoding to do, and this one has other fragments. */
static bool is_worth_offloading(const pass *p)
{
    return pass_executor(p)->offload && (p->coding.format.codec || p->coding.packer) &&
           p->shape.end_fragment > 1;
}

static void open_batch(batch *b, const piece *pieces)
{
    batch_open(b, pass_executor(pieces->pass), pieces->channel);
    b->offloads = is_worth_offloading(pieces->pass);
}

/* The job that adds up the node's ranks into `output`, in the wide type. */
static exact_job node_sum_job(const piece *p, void *output)
{
    exact_job job = exact_job_for(p->count, p->pass->what.op, pass_wide(p->pass), output);
    job.first = p->contribution;
    job.others = p->others;
    job.other_count = p->other_count;
    job.other_stride = p->other_stride;
    return job;
}

/* ---- Preparing ----------------------------------------------------------------------------- */

/* The codec and feed kernels take one input, so the node's ranks are added up for them first. The
 * exact kernel takes all the ranks at once, and needs none of this. */
static void queue_node_sum(batch *b, piece *p)
{
    const pass *of = p->pass;
    bool feeds = of->source.origin == FROM_FEED;
    bool codes = of->source.origin == FROM_INPUTS && of->coding.format.codec;
    bool is_ready = is_one_operand(p) && (!feeds || p->contribution.kind == pass_wide(of));
    if (is_ready || !(feeds || codes))
        return;
    exact_job sum = node_sum_job(p, node_sum_buffer(p));
    BATCH_ADD(b, exact_kernels, &sum);
    p->contribution = (operand){sum.output, sum.wide, 1};
    p->other_count = 0;
}

/* Where a codec with feedback makes the step's sum, and leaves what it drops. That is the residual
 * itself, unless part of it is deferred and so must be kept apart. */
static void *sum_with_feedback(const piece *p, const step *s)
{
    if (p->pass->source.deferred == 0)
        return p->state.residual;
    bool is_held = !s->adds_input || (s->kind == STEP_REDUCE && s->to == NOBODY);
    return is_held ? held_sum(p) : node_sum_buffer(p);
}

/* Adds the name's residual and momentum to the node's contribution. */
static void queue_feed(batch *b, piece *p, const step *s)
{
    const pass *of = p->pass;
    bool is_coded = of->source.feedback && !of->coding.packer;
    feed_job job = {.count = p->count,
                    .by = p->state,
                    .kind = element_wide(of->what.type, HVD_SUM),
                    .wide = pass_wide(of),
                    .own = p->contribution.data,
                    .output = is_coded ? sum_with_feedback(p, s) : node_sum_buffer(p),
                    .grid = of->source.feedback ? of->coding.grid : 0,
                    .deferred = (float)of->source.deferred};
    BATCH_ADD(b, feed_kernels, &job);
    p->contribution = (operand){job.output, job.wide, 1};
}

void merge_node_sum(piece *pieces, const step *s)
{
    batch b;
    open_batch(&b, pieces);
    EACH_PIECE (p, pieces)
        if (p->count > 0)
            queue_node_sum(&b, p);
    EACH_PIECE (p, pieces)
        if (p->count > 0 && p->pass->source.origin == FROM_FEED)
            queue_feed(&b, p, s);
    batch_flush(&b);
}

/* ---- Exact merges -------------------------------------------------------------------------- */

static void queue_exact(batch *b, const piece *p, const step *s, const void *incoming,
                        void *outgoing)
{
    if (s->kind == STEP_RELAY || (sends_only_own_data(s) && outgoing_place(p, s)))
        return; /* the message is a copy of the caller's memory, or is that memory */
    if (p->pass->placement.copies && !p->pass->coding.on_grid) {
        batch_copy(b, p->output, p->input, p->count * element_size(p->pass->what.type));
        return;
    }
    exact_job job = node_sum_job(p, outgoing ? outgoing : held_sum(p));
    if (!s->adds_input)
        job.first = (operand){held_sum(p), job.wide, 1};
    job.last = (operand){incoming, incoming_type(p->pass, s), 1};
    job.grid = s->adds_input ? p->pass->coding.grid : 0;
    if (s->kind == STEP_FINISH && !p->pass->coding.on_grid)
        reduction_finish(&p->pass->what, &job, p->output);
    BATCH_ADD(b, exact_kernels, &job);
}

/* Copies between the messages and the caller's buffers, unless MPI has used those directly. */
static void queue_copies(batch *b, const piece *p, const step *s, const void *incoming,
                         void *outgoing)
{
    size_t bytes = p->count * element_size(p->pass->what.type);
    if (s->kind == STEP_RELAY)
        batch_copy(b, p->output, incoming, bytes);
    else if (outgoing && outgoing_place(p, s))
        batch_copy(b, outgoing, outgoing_place(p, s), bytes);
}

/* ---- Packed merges ------------------------------------------------------------------------- */

static void queue_packer(const piece *p, bool unpacks, element kind, const void *values,
                         const void *packed)
{
    packing_job job = {unpacks,        (hvd_type)kind,   p->count, p->pass->coding.grid,
                       (void *)values, (uint8_t *)packed};
    const executor *where = pass_executor(p->pass);
    any_kernel *const *builds = (any_kernel *const *)p->pass->coding.packer->extras->packers;
    if (is_worth_offloading(p->pass))
        where->offload(where, p->channel, builds, &job, sizeof job);
    else
        where->run(where, p->channel, builds, &job);
}

static void queue_packed(batch *b, const piece *p, const step *s, const void *incoming,
                         void *outgoing)
{
    const pass *of = p->pass;
    const scratch *room = &of->route.workspace->channels[p->channel];
    const void *arrived = NULL;
    void *leaving = NULL;
    if (incoming) {
        arrived = incoming_place(of, s, p->output);
        arrived = arrived ? arrived : room->arrived;
        queue_packer(p, true, incoming_type(of, s), arrived, incoming);
    }
    if (outgoing || s->kind == STEP_FINISH) {
        leaving = (void *)outgoing_place(p, s);
        leaving = leaving ? leaving : room->leaving;
    }
    queue_exact(b, p, s, arrived, leaving);
    batch_flush(b);
    if (outgoing)
        queue_packer(p, false, outgoing_type(of, s), leaving, outgoing);
    /* The owner of a result takes it from its own message, as the other ranks will. */
    if (outgoing && s->kind == STEP_FINISH && of->coding.packer->extras->narrows)
        queue_packer(p, true, outgoing_type(of, s), leaving, outgoing);

    /* A result on a grid travels unscaled, so each rank scales and narrows it for itself. */
    if (of->coding.on_grid && s->kind != STEP_REDUCE) {
        exact_job job = exact_job_for(p->count, of->what.op, pass_wide(of), NULL);
        job.first.data = s->kind == STEP_FINISH ? leaving : arrived;
        job.slack = of->coding.slack;
        reduction_finish(&of->what, &job, p->output);
        BATCH_ADD(b, exact_kernels, &job);
        batch_flush(b);
    }
}

/* ---- Coded merges -------------------------------------------------------------------------- */

/* Each sender has a random seed of its own, which its receiver needs too. A result is encoded with
 * the seed of NOBODY, because every rank decodes it, and not all know which node made it. */
static uint32_t seed_of(const pass *p, int sender)
{
    return (uint32_t)hash_word(p->coding.seed, (uint64_t)(p->placement.copies ? NOBODY : sender));
}

/* A job for the result, from decoded operands whose noise may exceed its range. */
static exact_job result_of_decoded(const piece *p)
{
    exact_job job = exact_job_for(p->count, HVD_SUM, HVD_FLOAT64, NULL);
    job.slack = p->pass->coding.risk == RESULT_MAY_OVERFLOW ? 0 : DBL_MAX;
    reduction_finish(&p->pass->what, &job, p->output);
    return job;
}

/* A reduce-scatter's sums stay on their node, and so need not be encoded again. The codec's kernel
 * adds what it decodes into them, as it would into a residual. */
static void queue_unsent_sum(batch *b, const piece *p, const step *s, codec_job *adding)
{
    exact_job sum = node_sum_job(p, held_sum(p));
    if (s->adds_input)
        BATCH_ADD(b, exact_kernels, &sum);
    adding->own = held_sum(p);
    adding->own_type = (hvd_type)sum.wide;
    adding->feedback = true;
    BATCH_ADD(b, p->pass->coding.format.codec->kernels, adding);
    if (s->kind != STEP_FINISH)
        return;
    exact_job result = result_of_decoded(p);
    result.first = (operand){held_sum(p), sum.wide, 1};
    BATCH_ADD(b, exact_kernels, &result);
}

static operand queue_decoding(batch *b, const piece *p, codec_job job, encoding of, void *to)
{
    job.incoming = of;
    job.output = to;
    BATCH_ADD(b, p->pass->coding.format.codec->kernels, &job);
    return (operand){to, job.type, 1};
}

/* Two nodes have swapped their codes. Each decodes both, and a sum of two has no order. */
static void queue_swapped_sum(batch *b, const piece *p, codec_job job, encoding sent)
{
    /* Mostly each term fits the output once it is scaled, and the sum needs no care. */
    bool is_plain =
        (element)job.type == pass_wide(p->pass) && fabs(job.scale) <= 1 && job.risk != NO_OVERFLOW;
    exact_job sum = exact_job_for(p->count, HVD_SUM, job.type, p->output);
    if (!is_plain) { /* halves, so that an average cannot overflow */
        job.type = (hvd_type)pass_wide(p->pass);
        job.scale = 0.5;
        sum = result_of_decoded(p);
        sum.postscale *= 2;
    }
    sum.first = queue_decoding(b, p, job, sent, is_plain ? p->output : node_sum_buffer(p));
    sum.last = queue_decoding(b, p, job, job.incoming, held_sum(p));
    BATCH_ADD(b, exact_kernels, &sum);
}

/* What an encoding has dropped joins the part of the residual that was deferred. */
static void queue_new_residual(batch *b, const piece *p, const step *s)
{
    feed_job job = {
        .count = p->count,
        .by = {.residual = p->state.residual, .residual_carry = p->state.residual_carry},
        .kind = pass_wide(p->pass),
        .wide = pass_wide(p->pass),
        .own = sum_with_feedback(p, s),
        .output = p->state.residual,
        .deferred = (float)p->pass->source.deferred,
        .takes_deferred = true};
    BATCH_ADD(b, feed_kernels, &job);
}

static void queue_coded(batch *b, const piece *p, const step *s, int node, const void *incoming,
                        void *outgoing)
{
    const pass *of = p->pass;
    codec_job job = codec_job_for(&of->coding.format, p->count, of->what.type);
    job.first_block = p->offset / BLOCK;
    job.call_seed = (uint32_t)of->coding.seed;
    job.use = (uint32_t)of->coding.use;
    job.own_seed = seed_of(of, node);
    job.shared = of->coding.shared;
    job.scale = of->what.postscale / of->what.divisor;
    job.risk = of->coding.risk;
    job.incoming =
        codec_encoding(&of->coding.format, incoming,
                       seed_of(of, s->kind == STEP_RELAY ? NOBODY : s->from), s->from_terms);
    if (s->adds_sent) {
        queue_swapped_sum(b, p, job,
                          codec_encoding(&of->coding.format, outgoing, seed_of(of, node), 1));
        return;
    }
    if (of->placement.portions && !of->placement.copies && !outgoing) {
        queue_unsent_sum(b, p, s, &job);
        return;
    }
    if (of->placement.copies && !outgoing) /* what a rank sends itself is coded like the rest */
        outgoing = of->route.workspace->channels[p->channel].leaving;

    if (s->kind != STEP_RELAY) {
        job.sum = of->source.deferred > 0 ? NULL : held_sum(p);
        job.outgoing =
            codec_encoding(&of->coding.format, outgoing,
                           seed_of(of, s->kind == STEP_FINISH ? NOBODY : node), p->terms);
        job.feedback = of->source.feedback;
        job.momentum = p->state.momentum;
    }
    /* What the kernel adds the arrival to. */
    if (job.feedback) {
        job.own = sum_with_feedback(p, s);
        job.own_type = (hvd_type)pass_wide(of);
    } else if (s->adds_input) {
        job.own = p->contribution.data;
        job.own_type = (hvd_type)p->contribution.kind;
    } else {
        job.own = job.sum;
    }
    if (s->kind != STEP_REDUCE)
        job.output = p->output;
    BATCH_ADD(b, of->coding.format.codec->kernels, &job);
}

/* ---- All pieces of a step ------------------------------------------------------------------ */

/* A fused row's pieces are visited once for each kind of job, so that jobs for the same kernel come
 * together and can share a launch. */
typedef enum sweep { CODED, RESIDUALS, EXACT, COPIES, SWEEPS } sweep;

static void queue_piece(batch *b, sweep now, const piece *p, const step *s, int node,
                        const void *incoming, void *outgoing)
{
    if (p->pass->coding.format.codec) {
        if (now == CODED)
            queue_coded(b, p, s, node, incoming, outgoing);
        else if (now == RESIDUALS && p->pass->source.deferred > 0 && outgoing && !s->adds_sent)
            queue_new_residual(b, p, s);
    } else if (p->pass->coding.packer) {
        if (now == CODED)
            queue_packed(b, p, s, incoming, outgoing);
    } else if (now >= EXACT) {
        (now == EXACT ? queue_exact : queue_copies)(b, p, s, incoming, outgoing);
    }
}

void merge_step(const piece *pieces, const step *s, int node, const char *incoming, char *outgoing)
{
    batch b;
    open_batch(&b, pieces);
    for (sweep now = CODED; now < SWEEPS; now++) {
        const char *in = incoming;
        char *out = outgoing;
        EACH_PIECE (p, pieces) {
            if (p->count > 0)
                queue_piece(&b, now, p, s, node, in, out);
            if (in && p->next)
                in += padded_bytes(incoming_payload(p->pass, s, p->count, NULL).bytes);
            if (out && p->next)
                out += padded_bytes(outgoing_payload(p, s).bytes);
        }
    }
    batch_flush(&b);
}
