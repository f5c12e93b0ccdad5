#include "src/ops/stateful.h"

#include "src/base/error.h"
#include "src/base/hash.h"

#include <math.h>

enum { WORK_ALIGNMENT = 256 };

/* What a call does with its name's state. */
typedef struct usage {
    bool residual; /* reads it, or leaves one */
    bool momentum;
    uint64_t kept_for;
    size_t held_bytes; /* of a residual */
    codec_memory memory;
    const codec_rounds *rounds;
} usage;

codec_call stateful_describe(const request *r, const pipeline *pipe)
{
    const layout *l = pipe->layout;
    return (codec_call){.parameters = r->codec.parameters,
                        .cut = {r->count, pipe->slices, l->local_rank, l->local_size},
                        .rows = r->dimensions > 1 ? r->shape[0] : 0,
                        .nodes = l->nodes,
                        .type = r->type,
                        .wide = (hvd_type)element_wide(r->type, HVD_SUM),
                        .report.nmse = NAN};
}

static usage usage_of(const codec_state *s, const request *r, const call *made)
{
    bool is_plain = !r->codec.codec && r->codec.momentum == 0 && s->residual_carry == 0;
    if (is_plain || !request_sums_floats(r) || r->count == 0)
        return (usage){0};
    /* A call that has gone exact for fear of an overflow must not make one of the residual. */
    bool drains = s->residual_carry != 0 && !r->could_overflow;
    usage u = {.residual = made->plan.codec.parameters.feedback || drains,
               .momentum = r->codec.momentum != 0,
               .held_bytes = slices_held(made->for_codec.cut) * element_size(made->for_codec.wide),
               .rounds = extras_of(made->plan.codec.codec)->rounds};
    if (u.rounds)
        u.memory = u.rounds->memory(&made->for_codec);
    u.memory.work = (u.memory.work + WORK_ALIGNMENT - 1) / WORK_ALIGNMENT * WORK_ALIGNMENT;
    if (u.rounds && u.rounds->keeps)
        u.kept_for = hash_word(hash_text(0, r->codec.name), made->for_codec.rows) | 1;
    return u;
}

hvd_status stateful_prepare(named *n, const request *r, call *made)
{
    codec_state *s = &n->state;
    usage u = usage_of(s, r, made);
    made->adds_state = u.residual || u.momentum;
    if ((made->adds_state || u.kept_for) && codec_state_holds(s) &&
        (s->count != r->count || s->kind != made->for_codec.wide))
        return REFUSE(
            "the name \"%.80s\" holds state for %zu values in %s, but the call has %zu in "
            "%s; use another name, or hvd_state_drop",
            r->name, s->count, element_name(s->kind), r->count, element_name(made->for_codec.wide));
    if (u.residual)
        TRY(store_fit(&s->residual, u.held_bytes, r->device));
    if (u.momentum)
        TRY(store_fit(&s->momentum, u.held_bytes, r->device));
    if (u.kept_for)
        TRY(store_fit(u.kept_for == s->kept_for ? &s->kept : &n->next_kept, u.memory.kept,
                      r->device));
    size_t work = u.memory.work + (u.residual ? 0 : u.held_bytes);
    if (u.rounds && (work > n->work.bytes || r->device != n->work.device)) {
        store_free(&n->work);
        TRY(store_fit(&n->work, work, r->device));
    }
    return HVD_OK;
}

void stateful_begin(names *all, named *n, const request *r, call *made)
{
    codec_state *s = &n->state;
    usage u = usage_of(s, r, made);
    made->feed = (feeding){u.residual ? s->residual.data : NULL,
                           u.momentum ? s->momentum.data : NULL,
                           s->residual_carry,
                           s->momentum_carry,
                           r->codec.momentum,
                           extras_of(r->codec.codec)->own_momentum == 0};
    if (u.residual)
        s->residual_carry = made->plan.codec.parameters.feedback;
    if (u.momentum)
        s->momentum_carry = 1;
    if (u.kept_for && u.kept_for != s->kept_for) {
        store_free(&s->kept);
        s->kept = n->next_kept;
        s->kept_for = u.kept_for;
        n->next_kept = (store){0};
    }
    if (made->adds_state || u.kept_for) {
        s->count = r->count;
        s->kind = made->for_codec.wide;
    }
    names_list(all, n);

    codec_call *rounds = &made->for_codec;
    rounds->use = (*names_uses(all, n))++;
    rounds->seed = (uint32_t)n->hash;
    made->seed = hash_word(n->hash, rounds->use);
    if (u.rounds) {
        rounds->output = made->what.output;
        rounds->scale = made->what.postscale / made->what.divisor;
        rounds->residual = u.residual ? s->residual.data : n->work.data + u.memory.work;
        rounds->work = n->work.data;
        rounds->kept = s->kept.data;
    }
}
