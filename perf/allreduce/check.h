/* Judges a result. Each rank compares its share with the reference, and the ranks then make sure
 * that they hold the same bytes, so the work does not grow with their number. */
#ifndef PERF_CHECK_H
#define PERF_CHECK_H

#include "../common/data.h"
#include "contender.h"

typedef struct verdict {
    double wrong; /* elements, over all ranks */
    double nmse;  /* NaN for integers */
} verdict;

/* Collective. To be called right after `who` has made the call on `source`, which for a codec
 * with state must be a first call. */
verdict check_result(const data *source, const contender *who, const call *made);

/* Its part for the collectives other than allreduce. `limit` is on the call, or 0; `tolerance` is
 * on each element. */
verdict check_shares(const data *source, const call *made, double limit, double tolerance);

/* Collective. Makes a first call with feedback, then fetches the residual with an exact call of
 * zeros, and counts the elements where the two do not add up to the right result. It does so only
 * if that is the promise of the call that `who` has just made. `test` is out of place. */
double count_lost(const data *source, const contender *who, const call *test);

#endif
