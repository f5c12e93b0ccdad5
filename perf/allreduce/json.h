/* -J: the results as JSON, under nccl-tests' keys. Only rank 0 writes, and only if asked to. */
#ifndef PERF_JSON_H
#define PERF_JSON_H

#include "report.h"

void json_start(const options *given, int argc, char **argv);
void json_row(const options *given, const contender *who, const call *test, const row *measured);
void json_standing(const call *test, const standing *result);
void json_end(const totals *sums);

#endif
