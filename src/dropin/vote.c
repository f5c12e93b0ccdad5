#include "src/dropin/vote.h"

#include "src/base/hash.h"
#include "src/dropin/choose.h"
#include "src/ops/plan.h"

/* The library plans every collective as an allreduce of its size. This one is never run. */
static request like_allreduce(communicator *c, size_t count, hvd_type type)
{
    static double dummy;
    return request_allreduce(&dummy, &dummy, count, type, HVD_SUM, NULL, comm_settings(c));
}

const char *plan_declines_sum(communicator *c, const mpi_call *m)
{
    request r = like_allreduce(c, m->bytes / element_size(m->type), m->type);
    if (comm_settings(c)->observe.count || plan_needs_measurement(comm_services(c), &r))
        return NULL;
    return plan_choose(comm_services(c), &r, false).bypassed;
}

static hvd_status ask_planner(communicator *c, const mpi_call *m, size_t count, reason *why_not)
{
    const settings *s = comm_settings(c);
    if (s->observe.count)
        return HVD_OK;
    if (m->is.kind != KIND_REDUCE && codec_needs_allreduce(&s->codec)) {
        *why_not = codable_but("the codec is for allreduce alone");
        return HVD_OK;
    }
    request r = like_allreduce(c, count, m->type);
    TRY(comm_measure_for(c, &r));
    *why_not = codable_but(plan_choose(comm_services(c), &r, false).bypassed);
    return HVD_OK;
}

/* A hash of what a sum's ranks must give alike, and that the library would not compare. */
static uint64_t hash_division(const flat_call *f)
{
    uint64_t hash = hash_word(f->made->is.kind, (uint64_t)f->made->root);
    for (int rank = 0; is_sum(f->made) && f->splits && rank < f->made->ranks; rank++)
        hash = hash_word(hash, f->splits[rank]);
    return hash;
}

/* Each entry becomes the largest of any rank's. So a value is the same on all ranks just if it
 * is still the complement of its complement. */
typedef struct ballot {
    uint64_t obstacle, count, type, not_type, division, not_division;
} ballot;

static hvd_status count_votes(communicator *c, ballot *b)
{
    uint64_t number = comm_call_number(c);
    request r = request_allreduce(b, b, sizeof *b / sizeof(uint64_t), HVD_UINT64, HVD_MAX,
                                  HVD_OPTIONS(.codec = "none", .algorithm = HVD_ALGORITHM_AUTO),
                                  comm_settings(c));
    TRY(comm_run(c, &r));
    comm_set_call_number(c, number); /* messages count the program's own calls */
    return HVD_OK;
}

hvd_status vote_on(communicator *c, const settings *agreed, const flat_call *f, obstacle mine,
                   reason *why_not)
{
    const mpi_call *m = f->made;
    /* A sum's size and type are the same on all ranks, so a fast link costs it no vote. */
    if (is_sum(m))
        TRY(ask_planner(c, m, flat_planned_count(f), why_not));
    if (why_not->text)
        return HVD_OK;

    uint64_t type = m->type, division = hash_division(f);
    ballot all = {mine, flat_planned_count(f), type, ~type, division, ~division};
    TRY(count_votes(c, &all));
    size_t least = least_coded(agreed, m);
    if (all.obstacle)
        *why_not = because(obstacle_text((obstacle)all.obstacle));
    else if (all.division != ~all.not_division)
        return FAIL(HVD_ERR_MISMATCH, "ranks disagree on the kind of call, its root or its counts");
    else if (all.type != ~all.not_type)
        *why_not = because("types of different widths");
    else if (flat_bytes(f, all.count) < least)
        *why_not = too_small(m->bytes, least);
    else if (!is_sum(m))
        return ask_planner(c, m, all.count, why_not);
    return HVD_OK;
}
