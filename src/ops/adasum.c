/* Adasum. Each rank takes one share of every rank's vector, and so can climb the whole tree by
 * itself: at each level only the pairs' dot products are summed over the ranks. The shares of the
 * result are then gathered. That sends what an allreduce does, for any number of ranks.
 *
 * At the level of `reach`, vector i takes in vector i + reach, for each multiple i of 2 * reach. */
#include "compress/dots.h"
#include "src/ops/transfer.h"

#include <math.h>
#include <stdlib.h>

typedef struct adasum {
    transfer transfer;
    span own;
    element wide;
    bool widens; /* shares then arrive one slot up, and move down */
    int reach;
    size_t slot_bytes, chunks;
    char *slots;     /* in the name's work memory, */
    dots *of_chunks; /* as are these */
    dots *fetched;   /* their copy on the host */
    dots of_pairs[];
} adasum;

static char *slot(const adasum *a, int index)
{
    return a->slots + (size_t)index * a->slot_bytes;
}

static int pairs(const adasum *a)
{
    return (a->transfer.ranks->size + a->reach - 1) / (2 * a->reach);
}

static const executor *executor_of(const transfer *t)
{
    return &t->op->call.plan.route.workspace->executor;
}

static void queue_exact(const adasum *a, const exact_job *job)
{
    if (job->count > 0)
        EXECUTOR_RUN(executor_of(&a->transfer), LOCAL_QUEUE, exact_kernels, job);
}

static size_t longest_share(const transfer *t)
{
    return even_share(t->op->request.count, 0, t->ranks->size).count;
}

static char *output_at(const transfer *t, size_t first)
{
    return (char *)t->op->request.output + first * element_size(t->op->request.type);
}

/* ---- The stages, last first ---------------------------------------------------------------- */

static progress gather(transfer *t)
{
    if (!transfer_is_idle(t))
        return BLOCKED;
    transfer_lay_out(t, &schedule_allgather);
    for (int rank = 0; rank < t->ranks->size; rank++) {
        span share = even_share(t->op->request.count, rank, t->ranks->size);
        char *place = output_at(t, share.first);
        *transfer_portion(t, rank) = (portion){place, place, share.count};
    }
    t->next = NULL;
    return transfer_send(t, longest_share(t));
}

static progress finish(transfer *t)
{
    const adasum *a = (adasum *)t;
    exact_job job = exact_job_for(a->own.count, HVD_SUM, a->wide, NULL);
    job.first.data = slot(a, 0);
    reduction_finish(&t->op->call.what, &job, output_at(t, a->own.first));
    queue_exact(a, &job);
    return transfer_go_to(t, gather);
}

/* A number with more range than a double: fraction * 2^exponent. */
typedef struct ranged {
    double fraction;
    int exponent;
} ranged;

static ranged sum_of_bands(const double band[BANDS])
{
    ranged sum = {0, -BANDS * BAND_BITS};
    for (int k = 0; k < BANDS; k++) {
        int base = (k - MIDDLE_BAND) * BAND_BITS;
        int own = band[k] != 0 && isfinite(band[k]) ? base + ilogb(band[k]) : sum.exponent;
        int exponent = own > sum.exponent ? own : sum.exponent;
        sum =
            (ranged){ldexp(sum.fraction, sum.exponent - exponent) + ldexp(band[k], base - exponent),
                     exponent};
    }
    return sum;
}

/* Slot `index` with its weight. Where that is beyond a double, the slot takes some of it first. */
static operand weighted(const adasum *a, int index, const dots *of_pair, int own)
{
    ranged product = sum_of_bands(of_pair->band[DOT_AB]), square = sum_of_bands(of_pair->band[own]);
    operand vector = {slot(a, index), a->wide, 1};
    if (square.fraction == 0)
        return vector;
    int exponent = product.exponent - square.exponent;
    double one = 1;
    for (; product.fraction != 0 && exponent > BAND_BITS; exponent -= BAND_BITS) {
        one = ldexp(one, -BAND_BITS);
        exact_job job = exact_job_for(a->own.count, HVD_SUM, a->wide, slot(a, index));
        job.first = (operand){slot(a, index), a->wide, ldexp(1, BAND_BITS)};
        queue_exact(a, &job);
    }
    vector.scale = isinf(square.fraction)
                       ? NAN
                       : one - ldexp(product.fraction / square.fraction, exponent - 1);
    return vector;
}

static transfer_stage measure;

/* In float64, since a weight can be far outside float32. */
static progress combine(transfer *t)
{
    adasum *a = (adasum *)t;
    if (!transfer_is_idle(t))
        return BLOCKED;
    for (int pair = 0; pair < pairs(a); pair++) {
        int first = 2 * a->reach * pair;
        exact_job job = exact_job_for(a->own.count, HVD_SUM, HVD_FLOAT64, slot(a, first));
        job.first = weighted(a, first, &a->of_pairs[pair], DOT_AA);
        job.last = weighted(a, first + a->reach, &a->of_pairs[pair], DOT_BB);
        job.output_kind = a->wide;
        queue_exact(a, &job);
    }
    a->reach *= 2;
    return transfer_go_to(t, measure);
}

static progress sum_dots(transfer *t)
{
    adasum *a = (adasum *)t;
    if (!transfer_is_idle(t))
        return BLOCKED;
    const dots *next = a->fetched;
    for (dots *sum = a->of_pairs; sum < a->of_pairs + pairs(a); sum++) {
        *sum = (dots){0};
        for (size_t chunk = 0; chunk < a->chunks; chunk++, next++)
            for (int i = 0; i < DOTS * BANDS; i++)
                sum->band[i / BANDS][i % BANDS] += next->band[i / BANDS][i % BANDS];
    }
    t->next = combine;
    return transfer_allreduce(t, a->of_pairs, (size_t)pairs(a) * DOTS * BANDS, HVD_FLOAT64,
                              HVD_SUM);
}

static progress measure(transfer *t)
{
    const adasum *a = (adasum *)t;
    if (pairs(a) == 0)
        return transfer_go_to(t, finish);
    if (a->chunks == 0)
        return transfer_go_to(t, sum_dots);
    const executor *where = executor_of(t);
    for (int pair = 0; pair < pairs(a); pair++) {
        int first = 2 * a->reach * pair;
        dots_job job = {a->own.count, a->wide, slot(a, first), slot(a, first + a->reach),
                        a->of_chunks + (size_t)pair * a->chunks};
        EXECUTOR_RUN(where, LOCAL_QUEUE, dots_kernels, &job);
    }
    executor_copy(where, LOCAL_QUEUE, a->fetched, a->of_chunks,
                  (size_t)pairs(a) * a->chunks * sizeof(dots));
    return transfer_go_to(t, sum_dots);
}

static progress widen(transfer *t)
{
    const adasum *a = (adasum *)t;
    if (!transfer_is_idle(t))
        return BLOCKED;
    for (int rank = 0; a->widens && rank < t->ranks->size; rank++) {
        exact_job job = exact_job_for(a->own.count, HVD_SUM, a->wide, slot(a, rank));
        job.first = (operand){slot(a, rank + 1), t->op->request.type, t->op->request.prescale};
        queue_exact(a, &job);
    }
    return transfer_go_to(t, measure);
}

static progress scatter(transfer *t)
{
    const adasum *a = (adasum *)t;
    const request *r = &t->op->request;
    int size = t->ranks->size;
    transfer_lay_out(t, &schedule_alltoall);
    if (r->count == 0)
        return transfer_go_to(t, NULL);
    for (int rank = 0; rank < size; rank++) {
        span share = even_share(r->count, rank, size);
        char *arrival = slot(a, rank + a->widens);
        t->portions[rank] = (portion){(const char *)r->input + share.first * element_size(r->type),
                                      arrival, share.count};
        t->portions[size + rank] = (portion){NULL, arrival, a->own.count};
    }
    t->next = widen;
    return transfer_send(t, longest_share(t));
}

/* ---- The operation ------------------------------------------------------------------------- */

static hvd_status prepare(operation *op)
{
    const request *r = &op->request;
    const layout *l = op->services->layout;
    span own = even_share(r->count, l->rank, l->size);
    size_t most_pairs = (size_t)l->size / 2, sums = most_pairs * dots_chunks(own.count);
    adasum *a = op->request.extra = calloc(1, sizeof *a + (most_pairs + sums) * sizeof(dots));
    if (!a)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    a->own = own;
    a->wide = element_wide(r->type, HVD_SUM);
    a->widens = a->wide != (element)r->type || r->prescale != 1;
    a->reach = 1;
    a->slot_bytes = (own.count / BLOCK + 1) * BLOCK * element_size(a->wide);
    a->chunks = dots_chunks(own.count);
    a->fetched = a->of_pairs + most_pairs;
    TRY(transfer_prepare(op, scatter));
    op->call.plan.bypassed = r->codec.codec ? "not a sum or an average" : NULL;

    store *work = &op->named->work;
    size_t slots_bytes = a->slot_bytes * (size_t)(l->size + a->widens);
    size_t bytes = slots_bytes + sums * sizeof(dots);
    if (bytes > work->bytes || r->device != work->device) {
        store_free(work);
        TRY(store_fit(work, bytes, r->device));
    }
    a->slots = work->data;
    a->of_chunks = (dots *)(work->data + slots_bytes);
    return HVD_OK;
}

const collective collective_adasum = TRANSFER_COLLECTIVE(prepare);
