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

/* Collective. To be called right after `who` has made the call on `source`. */
verdict check_result(const data *source, const contender *who, const call *made);

#endif
