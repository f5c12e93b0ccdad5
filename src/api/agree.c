#include "src/api/agree.h"

#include "src/api/signature.h"
#include "src/api/wait.h"

typedef struct ballot {
    uint64_t hash;
    uint64_t spoilt; /* some rank's hash differs, or its arguments were refused */
    unsigned char rider[];
} ballot;

_Static_assert(sizeof(ballot) + RIDER_BYTES <= EXCHANGE_BYTES, "a rider must fit");
_Static_assert(sizeof(dispute) <= EXCHANGE_BYTES, "a dispute must fit");

typedef struct counting {
    exact_kernel *kernel;
    exact_job job; /* count is 0 without a rider */
} counting;

static void merge_ballots(void *argument, const void *lower, const void *higher, void *out)
{
    const counting *with = argument;
    const ballot *a = lower;
    const ballot *b = higher;
    ballot *merged = out;
    merged->spoilt = a->spoilt || b->spoilt || a->hash != b->hash;
    if (merged->spoilt || with->job.count == 0)
        return;
    exact_job job = with->job;
    job.first = (operand){a->rider, job.wide, 1};
    job.last = (operand){b->rider, job.wide, 1};
    with->kernel(&job, NULL);
}

static progress advance_exchange(context *c)
{
    return exchange_progress(&c->exchange);
}

/* All ranks know that the ballot was spoilt, so all come here to learn why. */
static hvd_status explain(context *c, const request *r)
{
    dispute *d = (dispute *)c->exchange.record;
    dispute_open(d, r, c->exchange.rank);
    exchange_start(&c->exchange, sizeof *d, dispute_merge, NULL);
    TRY(wait_for(c, r, advance_exchange));
    return dispute_verdict(d);
}

hvd_status agree(context *c, const request *r, const reduction *rider)
{
    c->call_number++;
    ballot *ours = (ballot *)c->exchange.record;
    ours->spoilt = r->refused != HVD_OK;
    ours->hash = ours->spoilt ? 0 : signature_hash(r);

    counting with = {exact_kernels[c->settings.simd], {0}};
    if (rider) {
        element wide = element_wide(rider->type, rider->op);
        with.job = exact_job_for(rider->count, rider->op, wide, ours->rider);
        with.job.first = (operand){rider->input, rider->type, rider->prescale};
        with.kernel(&with.job, NULL);
    }
    size_t bytes = sizeof *ours + with.job.count * element_size(with.job.wide);
    exchange_start(&c->exchange, bytes, merge_ballots, &with);
    TRY(wait_for(c, r, advance_exchange));
    if (ours->spoilt)
        return explain(c, r);

    if (rider) {
        with.job.first = (operand){ours->rider, with.job.wide, 1};
        reduction_finish(rider, &with.job, rider->output);
        with.kernel(&with.job, NULL);
    }
    return HVD_OK;
}

hvd_status agree_still_here(context *c, const request *r)
{
    counting nothing = {0};
    exchange_start(&c->exchange, sizeof(ballot), merge_ballots, &nothing);
    return wait_for(c, r, advance_exchange);
}
