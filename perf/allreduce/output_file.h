/* --output_file: the results as JSON, under nccl-tests' keys. Rank 0 collects them, and writes the
 * file when it is closed. Without the flag, and on other ranks, these functions do nothing. */
#ifndef PERF_OUTPUT_FILE_H
#define PERF_OUTPUT_FILE_H

#include "report.h"

void output_file_open(const options *given, int argc, char **argv);
void output_file_add_row(const options *given, const contender *who, const call *test,
                         const row *measured);
void output_file_add_standing(const call *test, const standing *result);
void output_file_close(const totals *sums);

#endif
