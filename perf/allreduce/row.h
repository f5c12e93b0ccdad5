/* A row of nccl-tests' table: calls made back to back, out of place and then in place. */
#ifndef PERF_ROW_H
#define PERF_ROW_H

#include "../common/data.h"
#include "contender.h"
#include "options.h"
#include "spread.h"

typedef struct row_half {
    double microseconds, algorithm_bandwidth, bus_bandwidth; /* in GB/s */
    double wrong;                                            /* NaN if not checked */
    spread iterations; /* with -I: a call's microseconds on the slowest rank */
} row_half;

typedef struct row {
    row_half out_of_place, in_place;
} row;

/* Collective. `test` is out of place; its input is left as it is. */
row measure_row(const options *given, const data *source, const contender *who, const call *test);

#endif
