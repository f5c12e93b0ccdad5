/* The shared-scale codecs by their definition, in plain loops, and a call whose result can be held
 * against it. */
#ifndef TESTS_MPI_SCALED_SUM_H
#define TESTS_MPI_SCALED_SUM_H

#include "tests/mpi/trial.h"

typedef struct scaled_codec {
    const char *name;
    int bits[4]; /* of each scale, rising, up to the first 0 */
} scaled_codec;

typedef struct scaled_sum {
    trial trial;
    long double *values; /* free() them */
    uint64_t digest, wire_bytes;
} scaled_sum;

/* Collective. Checks that the codec ran, and that all ranks got the same bytes. */
scaled_sum scaled_sum_run(trial t, bool on_host);

/* What the definition allows for one element. */
typedef struct allowance {
    long double step, least, most, mean, variance;
} allowance;

/* Collective. `picked` has a flag for each element, or is NULL for those of the whole blocks. */
long double scaled_sum_peak(const trial *t, const bool *picked);
allowance scaled_sum_allowance(const trial *t, const scaled_codec *c, long double peak, size_t i);

/* Collective. Elements that are not picked must be zero; with NULL, the last ones exact. */
void scaled_sum_check(const scaled_sum *sum, const scaled_codec *c, const bool *picked);

/* Against the formula for `coded` values, and `exact` more. */
void scaled_sum_check_bytes(const scaled_sum *sum, const scaled_codec *c, size_t coded,
                            size_t exact);

/* Values of many sizes, times `parameter` if there is one, whose sums are exact in float32. */
trial_data dyadic;
/* The same, but zero on all but the first rank of each node. */
trial_data dyadic_on_leaders;

#endif
