/* What all_reduce_perf prints, on rank 0. Data rows are laid out as nccl-tests' are, and every
 * other line starts with '#'. */
#ifndef PERF_REPORT_H
#define PERF_REPORT_H

#include "race.h"
#include "row.h"

typedef struct totals {
    double failed; /* halves of rows with wrong elements, which is what nccl-tests counts */
    double bus_bandwidth;
    double halves;
    bool is_judged, is_too_slow; /* by NCCL_TESTS_MIN_BW */
} totals;

void report_start(const options *given, const memory *place, int group); /* collective */
void report_row(const options *given, const call *test, const row *measured);
void report_race_heading(const options *given, const call *test);
void report_standing(const call *test, const standing *result);
void report_end(const totals *sums, size_t host_buffer_bytes); /* collective */

#endif
