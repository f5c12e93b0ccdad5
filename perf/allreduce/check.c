#include "check.h"

#include "../common/fail.h"
#include "../common/job.h"
#include "../common/types.h"
#include "reference.h"

#include <hvd_codec.h>
#include <math.h>
#include <string.h>

/* Squares are summed over the elements. "Excess" is the error that rounding does not explain. */
typedef struct tally {
    double wrong, error, excess, result_energy, input_energy;
} tally;

/* Returns the chunk's length in elements. */
static size_t fetch(const call *made, size_t first, chunk *into)
{
    size_t size = types[made->type].size, length = chunk_length(first, made->count);
    copy_now(made->place, into, (const char *)made->output + first * size, length * size);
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

static void tally_floats(const data *source, size_t first, size_t length, const chunk *result,
                         double allowed, tally *sums)
{
    static float_reference right;
    static double got[CHUNK];
    reference_floats(source, first, length, &right);
    widen(source->type, result, length, got);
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
static tally tally_result(const data *source, const call *made, double allowed)
{
    static chunk result, right;
    tally sums = {0};
    size_t stride = (size_t)hvd_size() * CHUNK;
    for (size_t first = (size_t)hvd_rank() * CHUNK; first < made->count; first += stride) {
        size_t length = fetch(made, first, &result);
        if (types[made->type].is_float) {
            tally_floats(source, first, length, &result, allowed, &sums);
        } else {
            reference_integers(source, first, length, &right);
            sums.wrong += count_unequal(&result, &right, length, types[made->type].size);
        }
    }
    MPI_Allreduce(MPI_IN_PLACE, &sums, sizeof sums / sizeof(double), MPI_DOUBLE, MPI_SUM,
                  MPI_COMM_WORLD);
    return sums;
}

static bool ranks_agree(const call *made)
{
    static chunk result;
    uint64_t hash = 0;
    for (size_t first = 0; first < made->count; first += CHUNK) {
        size_t bytes = fetch(made, first, &result) * types[made->type].size;
        size_t words = (bytes + sizeof hash - 1) / sizeof hash;
        memset(result.bytes + bytes, 0, words * sizeof hash - bytes);
        for (size_t i = 0; i < words; i++)
            hash += mix(result.words[i] + (first + i) * GOLDEN_RATIO);
    }
    uint64_t rank0s = hash;
    MPI_Bcast(&rank0s, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
    return on_all_ranks(hash == rank0s);
}

/* Sends the whole result, so it is only for ranks that are known to disagree. */
static double count_unlike_rank0(const call *made)
{
    static chunk mine, rank0s;
    size_t size = types[made->type].size;
    double unequal = 0;
    for (size_t first = 0; first < made->count; first += CHUNK) {
        size_t length = fetch(made, first, &mine);
        rank0s = mine;
        MPI_Bcast(&rank0s, (int)(length * size), MPI_BYTE, 0, MPI_COMM_WORLD);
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
    double limit = 0;
    if (plan.encodings > 0)
        require(hvd_codec_limit(codec, made->count, &limit));
    return over_ranks(limit * plan.encodings, MPI_MAX);
}

static double stated_tolerance(const contender *who)
{
    double tolerance = 0;
    if (who->is_halved) {
        hvd_statistics plan = halved_statistics();
        require(hvd_codec_tolerance(plan.codec, &tolerance));
    }
    return tolerance;
}

verdict check_result(const data *source, const contender *who, const call *made)
{
    data asked = *source;
    if (who->sums_for_average && asked.op == HVD_AVERAGE)
        asked.op = HVD_SUM;
    double limit = stated_limit(who, made);
    tally sums = tally_result(&asked, made, limit > 0 ? INFINITY : stated_tolerance(who));

    /* A codec's limit is on the whole call. Once it is broken, the blame goes to the elements that
     * have more than an equal share of it, and there must be at least one. */
    double budget = limit * fmax(sums.input_energy, sums.result_energy);
    if (limit > 0 && sums.excess > budget)
        sums = tally_result(&asked, made, sqrt(budget / (double)made->count));

    verdict found = {.wrong = sums.wrong, .nmse = NAN};
    if (types[made->type].is_float)
        found.nmse = sums.error == 0 ? 0 : sums.error / sums.result_energy;
    if (!ranks_agree(made))
        found.wrong += count_unlike_rank0(made);
    return found;
}
