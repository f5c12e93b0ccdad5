/* q:nmse=T: rotated blocks, with the fewest bits that keep each group's sum within a target.
 *
 * A message is a tallied_head, then a group as q has it, without the padding. Each encoder sees
 * what the ones before it have spent of the target, and the last spends the rest. The result is
 * then checked, in error_target.c. */
#define HAS_PLAIN_STAGES
#define NEEDS_REGISTERS

#include "compress/rotated_block.h"
#include "compress/tally.h"

/* Widths are chosen by their mean error, which a group may exceed by chance. */
#define AIM 0.95
/* Once the target is lost, an encoder may still add this much of the error that is there. */
#define LEAST_ADDED 0.125

typedef struct encoder {
    allotment blocks;
    float miss[GROUP_BLOCKS]; /* each block's squared error, relative to its energy */
    tally inherited;          /* from the messages that were added into the sum */
    float aim;                /* the target of this attempt */
    float share;              /* how much it may spend of what is left of the target */
    float drop_cost;          /* what the energy of a block without codes counts for */
} encoder;

/* After the head: for each block its widest codes, a bitmap, and a unit for its header, offset and
 * tag; and the headers that fill up the last batch. */
EVERYWHERE size_t max_bytes(size_t blocks)
{
    return blocks * (MAX_WIDTH * UNIT + BITMAP_WORDS * WORD + UNIT) + header_bytes(LANES);
}

/* ---- Tallies ------------------------------------------------------------------------------- */

INLINE tally add_tallies(tally a, tally b)
{
    if (a.error == 0)
        return b;
    if (b.error == 0)
        return a;
    int32_t exponent = a.exponent > b.exponent ? a.exponent : b.exponent;
    double of_a = double_power(2 * (a.exponent - exponent));
    double of_b = double_power(2 * (b.exponent - exponent));
    tally sum = {(float)(a.error * of_a + b.error * of_b),
                 (float)(a.reserve * of_a + b.reserve * of_b), exponent};
    return sum;
}

/* Zero for blocks that are faint, and so of no account, or not finite. */
INLINE words plain_energy(const encoder *e, const group *g, unsigned b)
{
    words energy = energy_bits(&e->blocks, g, b);
    return w_and(w_max(energy, w_splat(0)), is_finite(energy));
}

/* The squared error that this encoding may add. */
INLINE float allowance(const encoder *e, const group *g, float energy)
{
    int shift = 2 * (e->inherited.exponent - g->exponent);
    double unit = double_power(shift < 512 ? shift : 512);
    double error = e->inherited.error * unit;
    double spent = error + e->inherited.reserve * unit;
    double left = AIM * e->aim * (energy - error) - spent;
    double allowed = e->share * (left > LEAST_ADDED * spent ? left : LEAST_ADDED * spent);
    return allowed < FLT_MAX ? (float)allowed : FLT_MAX;
}

/* ---- Widths -------------------------------------------------------------------------------- */

/* Relative errors of the narrowest widths; from 3 bits on, each divides the error by about 3.42. */
typedef struct costs {
    float none, one_bit, two_bits;
    uint32_t first_bit; /* how far above the threshold a key earns one bit */
} costs;

/* The first bit is given where it gains as much as a second does at the height of two bits. */
INLINE costs costs_for(const encoder *e, const group *g)
{
    bool contracts = g->parameters->feedback;
    costs c = {e->drop_cost, contracts ? 0.363F : 0.571F, contracts ? 0.117F : 0.133F, 0};
    float gains = (c.none - c.one_bit) / (c.one_bit - c.two_bits);
    uint32_t sooner = gains > 1 ? (bits_of(gains) - bits_of(1)) >> (24 - WIDTH_SHIFT) : 0;
    c.first_bit = (2U << WIDTH_SHIFT) - sooner;
    return c;
}

INLINE words width_at(words key, uint32_t threshold, costs c)
{
    words width = width_for(key, threshold, 0);
    words has_one = w_and(w_above(key, w_splat(threshold + c.first_bit)), w_above(key, w_splat(0)));
    return w_select(w_above(width, w_splat(1)), width, w_mask(has_one, 1));
}

INLINE floats unless_below(words width, unsigned bound, floats usual, float below)
{
    return w_as_floats(
        w_select(w_above(w_splat(bound), width), f_bits(f_splat(below)), f_bits(usual)));
}

INLINE floats cost_of(words width, costs c)
{
    floats cost = f_splat(1.42F);
    float ratio = 1 / 3.42F;
    UNROLLED
    for (unsigned bit = 1; bit <= MAX_WIDTH; bit *= 2) {
        cost = f_mul(cost, unless_below(w_mask(width, bit), 1, f_splat(ratio), 1));
        ratio *= ratio;
    }
    cost = unless_below(width, 3, cost, c.two_bits);
    cost = unless_below(width, 2, cost, c.one_bit);
    return unless_below(width, 1, cost, c.none);
}

/* ---- The stages ---------------------------------------------------------------------------- */

INLINE float peak_bound(const encoder *e, const group *g)
{
    return largest_norm(&e->blocks, g);
}

INLINE void analyse(encoder *e, unsigned b, block x)
{
    weigh_block(&e->blocks, b, x);
}

INLINE void allot(encoder *e, const group *g)
{
    allotment *a = &e->blocks;
    floats energy = f_splat(0);
    EACH_BATCH (b, g) {
        drop_offsets_beside_zeros(a, g, b);
        key_batch(a, g, b, plain_energy(e, g, b));
        floats offset = offsets_of(a, g, b);
        energy = f_add(energy, w_as_floats(plain_energy(e, g, b)));
        energy = f_fma(offset, f_scale(offset, BLOCK), energy);
    }
    float allowed = allowance(e, g, f_sum(energy));

    costs c = costs_for(e, g);
    uint32_t threshold = 0; /* below every key; raised as far as the allowance goes */
    NOT_UNROLLED
    for (uint32_t step = 1U << (KEY_BITS - 1); step > 0; step /= 2) {
        floats error = f_splat(0);
        EACH_BATCH (b, g) {
            floats cost = cost_of(width_at(w_load(&a->key[b]), threshold + step, c), c);
            error = f_fma(cost, w_as_floats(plain_energy(e, g, b)), error);
        }
        threshold += f_sum(error) <= allowed ? step : 0;
    }

    uint32_t used = first_word(g);
    EACH_BATCH (b, g) {
        place_batch(a, g, b, width_at(w_load(&a->key[b]), threshold, c), &used);
        f_store(&e->miss[b], f_splat(1));
    }
    a->words_used = used;
}

/* All of its residual comes back in the next call, so with feedback a block must contract. */
INLINE void pack_as(encoder *e, const group *g, unsigned b, uint32_t place, block x,
                    uint8_t *encoded)
{
    pack_block(&e->blocks, g, b, place, x, encoded + sizeof(tallied_head), g->parameters->feedback,
               &e->miss[b]);
}

APART void pack(encoder *e, const group *g, unsigned b, block x, uint8_t *encoded)
{
    pack_as(e, g, b, e->blocks.place[b], x, encoded);
}

INLINE bool packs_plain(const encoder *e, unsigned b)
{
    return is_plain(e->blocks.place[b]);
}

INLINE void pack_plain(encoder *e, const group *g, unsigned b, block x, uint8_t *encoded)
{
    pack_as(e, g, b, as_plain(e->blocks.place[b]), x, encoded);
}

INLINE void seal(encoder *e, const group *g, uint8_t *encoded)
{
    floats error = f_splat(0), dropped = f_splat(0);
    words tags = w_splat(0);
    EACH_BATCH (b, g) {
        floats energy = w_as_floats(plain_energy(e, g, b));
        words width = w_mask(w_load(&e->blocks.place[b]), PLACE_WIDTH);
        tags = w_sub(tags, has_flag(w_load(&e->blocks.place[b]), PLACE_ZEROS));
        error = f_fma(energy, f_load(&e->miss[b]), error);
        dropped = f_fma(energy, unless_below(width, 1, f_splat(0), 1), dropped);
    }
    uint32_t end = (e->blocks.words_used * WORD + w_sum(tags) + UNIT - 1) / UNIT * UNIT;
    write_headers(&e->blocks, g, encoded + sizeof(tallied_head), end);
    tally own = {f_sum(error), (e->drop_cost - 1) * f_sum(dropped), g->exponent};
    tallied_head head = {(uint32_t)sizeof head + end, add_tallies(own, e->inherited)};
    if (team_thread() == 0)
        *(tallied_head *)encoded = head;
}

INLINE void unseal(decoder *d, const group *g, const uint8_t *encoded)
{
    uint32_t stated = ((const tallied_head *)encoded)->bytes - (uint32_t)sizeof(tallied_head);
    uint32_t most = (uint32_t)max_bytes(g->blocks);
    read_headers(d, g, encoded + sizeof(tallied_head), stated < most ? stated : most);
}

APART block unpack(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    return unpack_block(d, g, b, d->place[b], encoded + sizeof(tallied_head));
}

INLINE block unpack_plain(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    return unpack_block(d, g, b, as_plain(d->place[b]), encoded + sizeof(tallied_head));
}

#include <hvd/driver.h>

/* ---- A job --------------------------------------------------------------------------------- */

/* Takes over the tallies of what is added up. A held sum's waits in `work`, at its first block. */
INLINE void inherit(encoder *e, const codec_job *job, const group *g, size_t index)
{
    target_head *work = (target_head *)job->shared;
    tally *held = (tally *)(work + 1) + g->position;
    tally sum = {0, 0, 0};
    if (job->incoming.data) {
        const uint8_t *message = job->incoming.data + index * job->incoming.stride;
        sum = ((const tallied_head *)(message + GROUP_PREFIX))->so_far;
        sum.exponent = (int16_t)sum.exponent; /* as the prefix's */
    }
    int terms = job->outgoing.terms;
    if (terms > job->incoming.terms + 1)
        sum = add_tallies(sum, *held);
    if (!job->outgoing.data)
        *held = sum;

    /* The result travels as often as all partial sums together, so it is left about half. Noise
     * adds up by its energy, but what several nodes drop may add up by its amplitude. */
    bool last = terms == work->nodes;
    e->inherited = sum;
    e->aim = (float)work->aim;
    e->share = last ? 1 : 0.5F / (float)terms;
    e->drop_cost = last ? 1 : (float)work->nodes;
}

/* The sum is always made in the residual, but only feedback needs what is left there. */
INLINE void run_tallied(const codec_job *job, size_t index)
{
    TEAM_SHARED encoder e;
    TEAM_SHARED decoder d;
    group g = group_at(job, index);
    if (job->own && team_thread() == 0)
        inherit(&e, job, &g, index);
    /* A loop, so that the residual's two decodings share their code. */
    int turns = job->own && job->outgoing.data ? 2 : 1;
    NOT_UNROLLED
    for (int sent = 0; sent < turns; sent++) {
        if (sent) {
            source sum = open_own(job, &g, index);
            words peaks = inspect_all(&e, &g, sum);
            encode(&e, job, &g, sum, peaks, turn_to(&g, &job->outgoing, index));
        }
        if (sent ? job->parameters.feedback : job->own && job->incoming.data)
            decode(&d, job, &g, index, sent ? TO_TAKE_OFF : TO_ADD);
    }
    if (job->output)
        decode(&d, job, &g, index, FOR_OUTPUT);
}

DEFINE_CHAINED_KERNEL(q_nmse, codec_job, run_tallied, job_groups)

#ifdef TARGET_SCALAR

static size_t group_bytes(const hvd_parameters *parameters, size_t blocks, int terms)
{
    (void)parameters, (void)terms;
    return sizeof(tallied_head) + max_bytes(blocks);
}

static double limit(const hvd_parameters *parameters, size_t blocks)
{
    (void)blocks;
    return parameters->value[0];
}

DECLARE_KERNELS(hvd_codec_kernel, q_nmse);

const hvd_codec codec_q_nmse = {
    .name = "q-nmse",
    .summary = "q with the fewest bits that meet an error target; written q:nmse=VALUE",
    .parameters = {{"nmse", "squared error over the sum's energy", HVD_NUMBER, 1e-6, 0.5, 1e-3,
                    true, NULL}},
    .group_bytes = group_bytes,
    .limit = limit,
    .kernels = KERNELS(q_nmse),
    .extras = &(const codec_extras){.rounds = &rounds_to_target, .varies = true},
};

#endif
