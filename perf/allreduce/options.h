/* all_reduce_perf's command line: nccl-tests' flags, and Halved's own. */
#ifndef PERF_OPTIONS_H
#define PERF_OPTIONS_H

#include "../common/flags.h"

#include <hvd.h>
#include <stdbool.h>

enum { AVERAGE_RANK0, AVERAGE_MEAN, AVERAGE_MIN, AVERAGE_MAX };
enum { BARRIER_AFTER_CALL = 1, BARRIER_AFTER_ITERATION = 3 };
enum { EVERY_ROOT = -1 };

typedef struct options {
    size_t min_bytes, max_bytes, step_bytes;
    int step_factor; /* 1 if the step is in bytes */
    int iterations, warmups, calls_per_iteration, cycles, checks;
    int average, blocking, gpus, timeout, root;
    int null_stream, host_time, timestamps, each_iteration; /* 0 or 1 */
    int skipped;         /* leading iterations that their spread leaves out */
    int unalign;         /* elements before the first of each buffer */
    unsigned types, ops; /* a bit for each hvd_type and hvd_op */
    list codecs;         /* if empty, HVD_CODEC decides */
    hvd_algorithm algorithm;
    const char *input, *json;
    bool compare;
} options;

void options_parse(int argc, char **argv, options *out);

/* Settles the ends of the range that were not given. `share` is the input file's values for each
 * rank, or 0. */
void options_settle_sizes(options *given, size_t share);

size_t next_size(const options *given, size_t bytes);

#endif
