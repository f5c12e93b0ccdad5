#include "check.h"

#include "../common/fail.h"
#include "../common/job.h"
#include "../common/types.h"
#include "reference.h"

#include <hvd_codec.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Squares are summed over the elements. "Excess" is the error that rounding does not explain. */
typedef struct tally {
    double wrong, error, excess, result_energy, input_energy;
} tally;

/* What should be `gain` times the right result: a call's output, plus any residual. */
typedef struct outcome {
    const call *made;
    const void *residual;
    double gain; /* a first call with Nesterov's momentum M sends 1 + M times its input */
} outcome;

/* Returns the chunk's length in elements. */
static size_t fetch(const call *made, const void *buffer, size_t first, chunk *into)
{
    size_t size = types[made->type].size, length = chunk_length(first, made->count);
    copy_now(made->place, into, (const char *)buffer + first * size, length * size);
    return length;
}

static double count_unequal(const chunk *a, const chunk *b, size_t length, size_t size)
{
    double unequal = 0;
    if (memcmp(a->bytes, b->bytes, length * size) != 0)
        for (size_t i = 0; i < length; i++)
            unequal += memcmp(a->bytes + i * size, b->bytes + i * size, size) != 0;
    return unequal;
}

/* Adds `part` of an outcome to `got`, and what its rounding explains to `right`. */
static void add_part(const outcome *found, const void *part, size_t first, double *got,
                     float_reference *right)
{
    static chunk elements;
    static double values[CHUNK];
    const element_type *type = &types[found->made->type];
    size_t length = fetch(found->made, part, first, &elements);
    widen(found->made->type, &elements, length, values);
    bool is_whole = !found->residual && found->gain == 1;
    for (size_t i = 0; i < length; i++) {
        got[i] += values[i] / found->gain;
        right->rounding[i] += is_whole ? 0 : 2 * type->epsilon * fabs(values[i]) + type->smallest;
    }
}

static void tally_floats(const data *source, const outcome *found, size_t first, double allowed,
                         tally *sums)
{
    static float_reference right;
    static double got[CHUNK];
    size_t length = chunk_length(first, found->made->count);
    reference_floats(source, first, length, &right);
    memset(got, 0, sizeof got);
    add_part(found, found->made->output, first, got, &right);
    if (found->residual)
        add_part(found, found->residual, first, got, &right);
    sums->input_energy += right.input_energy;
    for (size_t i = 0; i < length; i++) {
        double error = fabs(got[i] - right.values[i]);
        double excess = error > right.rounding[i] ? error - right.rounding[i] : 0;
        sums->wrong += !isfinite(error) || excess > allowed;
        sums->error += error * error;
        sums->excess += excess * excess;
        sums->result_energy += right.values[i] * right.values[i];
    }
}

/* An element is wrong if it is off by more than rounding and `allowed`. */
static tally tally_result(const data *source, const outcome *found, double allowed)
{
    static chunk result, right;
    const call *made = found->made;
    tally sums = {0};
    size_t stride = (size_t)hvd_size() * CHUNK;
    for (size_t first = (size_t)hvd_rank() * CHUNK; first < made->count; first += stride) {
        if (types[made->type].is_float) {
            tally_floats(source, found, first, allowed, &sums);
        } else {
            size_t length = fetch(made, made->output, first, &result);
            reference_integers(source, first, length, &right);
            sums.wrong += count_unequal(&result, &right, length, types[made->type].size);
        }
    }
    MPI_Allreduce(MPI_IN_PLACE, &sums, sizeof sums / sizeof(double), MPI_DOUBLE, MPI_SUM,
                  job_group());
    return sums;
}

/* A limit is on the whole call. Once it is broken, the blame goes to the elements that have more
 * than an equal share of it, and there must be at least one. */
static tally tally_against_limit(const data *source, const outcome *found, double limit)
{
    tally sums = tally_result(source, found, INFINITY);
    double budget = limit * fmax(sums.input_energy, sums.result_energy);
    if (sums.excess > budget)
        sums = tally_result(source, found, sqrt(budget / (double)found->made->count));
    return sums;
}

static bool ranks_agree(const call *made)
{
    static chunk result;
    uint64_t hash = 0;
    for (size_t first = 0; first < made->count; first += CHUNK) {
        size_t bytes = fetch(made, made->output, first, &result) * types[made->type].size;
        size_t words = (bytes + sizeof hash - 1) / sizeof hash;
        memset(result.bytes + bytes, 0, words * sizeof hash - bytes);
        for (size_t i = 0; i < words; i++)
            hash += mix(result.words[i] + (first + i) * GOLDEN_RATIO);
    }
    uint64_t rank0s = hash;
    MPI_Bcast(&rank0s, 1, MPI_UINT64_T, 0, job_group());
    return on_all_ranks(hash == rank0s);
}

/* Sends the whole result, so it is only for ranks that are known to disagree. */
static double count_unlike_rank0(const call *made)
{
    static chunk mine, rank0s;
    size_t size = types[made->type].size;
    double unequal = 0;
    for (size_t first = 0; first < made->count; first += CHUNK) {
        size_t length = fetch(made, made->output, first, &mine);
        rank0s = mine;
        MPI_Bcast(&rank0s, (int)(length * size), MPI_BYTE, 0, job_group());
        unequal += count_unequal(&mine, &rank0s, length, size);
    }
    return over_ranks(unequal, MPI_SUM);
}

/* The squared error that the latest call may have, relative to its energy; 0 if it was exact. */
static double stated_limit(const contender *who, const call *made)
{
    if (!who->is_halved)
        return 0;
    hvd_statistics plan = halved_statistics();
    const char *codec = who->options.codec ? who->options.codec : plan.codec;
    double limit = plan.encodings > 0 ? halved_describe(codec, made->count).limit : 0;
    return over_ranks(limit * plan.encodings, MPI_MAX);
}

static double stated_tolerance(const contender *who)
{
    if (!who->is_halved)
        return 0;
    hvd_statistics plan = halved_statistics();
    return halved_describe(plan.codec, 0).tolerance;
}

static bool sums_floats(const call *made)
{
    return types[made->type].is_float && (made->op == HVD_SUM || made->op == HVD_AVERAGE);
}

static outcome outcome_of(const contender *who, const call *made)
{
    bool looks_ahead = who->codec.nesterov && sums_floats(made);
    return (outcome){made, NULL, looks_ahead ? 1 + who->codec.momentum : 1};
}

static bool runs_allreduce(const contender *who)
{
    return timed == ALLREDUCE || (timed == REDUCE && who->is_halved);
}

verdict check_result(const data *source, const contender *who, const call *made)
{
    data asked = *source;
    if (who->sums_for_average && asked.op == HVD_AVERAGE)
        asked.op = HVD_SUM;
    double limit = stated_limit(who, made);
    if (!runs_allreduce(who)) {
        verdict shares = check_shares(&asked, made, limit, stated_tolerance(who));
        if ((timed == BROADCAST || timed == ALLGATHER) && !ranks_agree(made))
            shares.wrong += count_unlike_rank0(made);
        return shares;
    }
    outcome result = outcome_of(who, made);
    tally sums = limit > 0 ? tally_against_limit(&asked, &result, limit)
                           : tally_result(&asked, &result, stated_tolerance(who));

    verdict found = {.wrong = sums.wrong, .nmse = NAN};
    if (types[made->type].is_float)
        found.nmse = sums.error == 0 ? 0 : sums.error / sums.result_energy;
    if (!ranks_agree(made))
        found.wrong += count_unlike_rank0(made);
    return found;
}

/* The contender with feedback on, under a name. Its codec string is kept in `text`. */
static contender with_feedback(const contender *who, char *text, size_t room)
{
    contender twin = *who;
    if (who->options.name && who->codec.feedback)
        return twin;
    bool stated = strstr(who->codec.name, ",feedback=") != NULL;
    snprintf(text, room, "%s%s", who->codec.name, stated ? "" : ",feedback=1");
    strstr(text, ",feedback=")[strlen(",feedback=")] = '1';
    twin.options.codec = text;
    twin.options.name = who->name;
    return twin;
}

double count_lost(const data *source, const contender *who, const call *test)
{
    bool has_feedback = who->options.name && who->codec.feedback;
    if (!runs_allreduce(who) || !sums_floats(test) ||
        !(has_feedback || isinf(stated_limit(who, test))))
        return 0;
    char text[2 * HVD_CODEC_NAME_SIZE];
    contender twin = with_feedback(who, text, sizeof text);
    halved_forget(&twin);
    twin.run(&twin, test);

    size_t bytes = test->count * types[test->type].size;
    call flush = *test;
    flush.input = flush.output = test->place->allocate(bytes);
    set_now(test->place, flush.output, 0, bytes);
    twin.options.codec = "none";
    twin.run(&twin, &flush);
    halved_forget(&twin);

    /* Residuals are rounded at the size of the decoded values, which an element need not have. */
    double rounding = 16 * hvd_size() * fmin(types[test->type].epsilon, types[HVD_FLOAT32].epsilon);
    outcome both = outcome_of(who, test);
    both.residual = flush.output;
    double lost = tally_against_limit(source, &both, rounding * rounding).wrong;
    test->place->release(flush.output);
    return lost;
}
