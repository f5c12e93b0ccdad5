#include "tests/mpi/reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static long double input_of(const trial *t, int rank, size_t index)
{
    return value_kept(t->type, t->data(t, rank, index));
}

/* ---- Integers ------------------------------------------------------------------------------ */

static __int128 integer_of(const trial *t, int rank, size_t index)
{
    long double value = input_of(t, rank, index);
    return value < 0 ? (__int128)(int64_t)value : (__int128)(uint64_t)value;
}

static void check_integer(const trial *t, size_t index, long double got)
{
    __int128 total = integer_of(t, 0, index);
    for (int rank = 1; rank < world.size; rank++) {
        __int128 x = integer_of(t, rank, index);
        if (t->op == HVD_SUM || t->op == HVD_AVERAGE)
            total += x;
        else if (t->op == HVD_PRODUCT)
            total = (uint64_t)total * (uint64_t)x;
        else if (t->op == HVD_MIN ? x < total : x > total)
            total = x;
    }
    if (t->op == HVD_AVERAGE)
        total /= world.size;
    long double wanted = value_kept(t->type, (long double)(uint64_t)total);
    CHECK_THAT(got == wanted, "element %zu is %.0Lf, not %.0Lf", index, got, wanted);
}

/* ---- Floats -------------------------------------------------------------------------------- */

typedef struct expectation {
    long double value;
    long double bulk;   /* what the roundings of partial results are relative to */
    long double energy; /* of the inputs, in the result's units */
} expectation;

static long double or_one(double scale)
{
    return scale == 0 ? 1 : scale;
}

static long double scale_of(const trial *t, double scale)
{
    return t->options.scales_stated ? scale : or_one(scale);
}

static expectation expect(const trial *t, size_t index)
{
    bool adds = t->op == HVD_SUM || t->op == HVD_AVERAGE;
    expectation e = {0};
    for (int rank = 0; rank < world.size; rank++) {
        long double x = input_of(t, rank, index) * scale_of(t, t->options.prescale);
        if (rank > 0 && adds)
            e.value += x;
        else if (rank > 0 && t->op == HVD_PRODUCT)
            e.value *= x;
        else if (rank == 0 || isnan(x) || (t->op == HVD_MIN ? x < e.value : x > e.value))
            e.value = x;
        e.bulk = adds ? e.bulk + fabsl(x) : fabsl(e.value);
        e.energy += x * x;
    }
    long double scale = scale_of(t, t->options.postscale) / (t->op == HVD_AVERAGE ? world.size : 1);
    return (expectation){e.value * scale, e.bulk * fabsl(scale), e.energy * scale * scale};
}

static long double output_rounding(hvd_type type, long double value)
{
    return fabsl(value) * types[type].rounding + types[type].tiniest / 2;
}

/* Only the last rounding may be in a 16-bit type; the others are in float32. */
static const type_facts *wide_type(const trial *t)
{
    return &types[t->type == HVD_FLOAT64 ? HVD_FLOAT64 : HVD_FLOAT32];
}

static long double tolerance(const trial *t, expectation e)
{
    bool picks = t->op == HVD_MIN || t->op == HVD_MAX;
    if (t->no_rounding || (picks && t->options.prescale == 0 && t->options.postscale == 0))
        return 0;
    const type_facts *wide = wide_type(t);
    int roundings = 3 * world.size + 3;
    return output_rounding(t->type, e.value) +
           roundings * (e.bulk * wide->rounding + wide->tiniest);
}

static void check_exact_float(const trial *t, size_t index, long double got)
{
    expectation e = expect(t, index);
    bool right;
    if (isnan(e.value))
        right = isnan(got);
    else if (isinf(got))
        right = fabsl(e.value) > types[t->type].largest && (got > 0) == (e.value > 0);
    else
        right = isfinite(e.value) && fabsl(got - e.value) <= tolerance(t, e);
    CHECK_THAT(right, "element %zu is %.17Lg, not %.17Lg", index, got, e.value);
}

/* ---- Lossy results ------------------------------------------------------------------------- */

/* A sum of this many times its type's largest value overflows, whatever a codec's error. */
#define CLEARLY 1.5L

typedef struct energies {
    long double error, inputs, sum;
} energies;

/* A block in which an input is not finite, or a sum overflows, may be non-finite throughout. No
 * other may be anywhere. */
static void add_coded_block(const trial *t, size_t first, const void *result, energies *total)
{
    expectation e[HVD_BLOCK];
    size_t count = t->count - first < HVD_BLOCK ? t->count - first : HVD_BLOCK;
    long double largest = types[t->type].largest;
    bool finite = true;
    for (size_t i = 0; i < count; i++) {
        e[i] = expect(t, first + i);
        finite &= fabsl(e[i].value) <= largest;
    }
    /* A prescale rounds each rank's denormals before any codec sees them. */
    long double prescaling = t->options.prescale == 0 ? 0 : world.size * wide_type(t)->tiniest / 2;
    for (size_t i = 0; i < count; i++) {
        long double got = value_load(t->type, result, first + i), wanted = e[i].value;
        CHECK_THAT(fabsl(wanted) < CLEARLY * largest ? !finite || isfinite(got) : !isfinite(got),
                   "element %zu is %Lg, for %Lg", first + i, got, wanted);
        if (!finite)
            continue;
        CHECK_THAT(!t->keeps_zeros || e[i].energy > 0 || got == 0, "element %zu is %Lg, not zero",
                   first + i, got);
        total->inputs += e[i].energy;
        total->sum += wanted * wanted;
        long double excess = fabsl(got - wanted) - output_rounding(t->type, got) - prescaling;
        total->error += excess > 0 ? excess * excess : 0;
    }
}

static void check_within(const trial *t, size_t index, long double got, double bound)
{
    expectation e = expect(t, index);
    long double rounding = output_rounding(t->type, isfinite(got) ? got : 0) * 1.001L +
                           (3 * world.size + 3) * e.bulk * types[HVD_FLOAT64].rounding;
    bool right = isfinite(got) ? isfinite(e.value) && fabsl(got - e.value) <= bound + rounding
                               : !(fabsl(e.value) <= types[t->type].largest);
    right &= !t->keeps_zeros || e.energy > 0 || got == 0 || isnan(e.value);
    CHECK_THAT(right, "element %zu is %.17Lg, not within %g of %.17Lg", index, got, bound, e.value);
}

static void check_limit(const trial *t, energies mine, const hvd_statistics *stats)
{
    energies all[MAX_RANKS], total = {0};
    world_gather(&mine, all, sizeof mine);
    for (int rank = 0; rank < world.size; rank++) {
        total.error += all[rank].error;
        total.inputs += all[rank].inputs;
        total.sum += all[rank].sum;
    }
    double limit = library_describe(stats->codec, t->count).limit * (double)or_one(t->limit_times);
    long double energy = fmaxl(total.inputs, total.sum);
    bool within =
        isinf(limit) || total.error == 0 || total.error <= limit * stats->encodings * energy;
    CHECK_THAT(within != t->must_be_faulty, "%s has error %.3Lg; its limit is %.3g x %d encodings",
               stats->codec, total.error / energy, limit, stats->encodings);
}

/* The most that the codec lets an element be off, or 0 if it states no such bound. */
static double bound_of(const trial *t, const char *codec)
{
    if (strncmp(codec, "rel:", 4) != 0)
        return library_describe(codec, t->count).tolerance;
    long double peak = 0;
    for (int rank = 0; rank < world.size; rank++)
        for (size_t i = 0; i < t->count; i++)
            peak = fmaxl(peak, isfinite(input_of(t, rank, i)) ? fabsl(input_of(t, rank, i)) : 0);
    long double gain = scale_of(t, t->options.prescale) * scale_of(t, t->options.postscale);
    return (double)(strtod(codec + 4, NULL) * peak * fabsl(gain));
}

void reference_check(const trial *t, const void *result, const hvd_statistics *stats)
{
    double bound = bound_of(t, stats->codec);
    bool lossy = stats->encodings > 0 && bound == 0;
    /* Under all other codecs the last, partial block travels exact. */
    bool codes_tail = strstr(stats->codec, "powersgd") || strstr(stats->codec, "grandk");
    energies mine = {0};
    for (size_t first = (size_t)world.rank * HVD_BLOCK; first < t->count;
         first += (size_t)world.size * HVD_BLOCK) {
        if (lossy && !t->no_rounding && (first + HVD_BLOCK <= t->count || codes_tail)) {
            add_coded_block(t, first, result, &mine);
            continue;
        }
        for (size_t i = first; i < first + HVD_BLOCK && i < t->count; i++) {
            long double got = value_load(t->type, result, i);
            if (bound > 0)
                check_within(t, i, got, bound);
            else
                (is_float(t->type) ? check_exact_float : check_integer)(t, i, got);
        }
    }
    check_limit(t, mine, stats);
}
