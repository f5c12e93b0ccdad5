#include "options.h"

#include "../common/fail.h"
#include "../common/job.h"
#include "../common/types.h"
#include "bench.h"

#include <hvd_codec.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>

#define UNSET SIZE_MAX
#define MIB ((size_t)1 << 20)

enum { MAX_ITERATIONS = 100000000, MAX_UNALIGN = 1 << 20 };

static void parse_root(const flag *self, const char *text)
{
    parse_int(self, strcasecmp(text, "all") == 0 ? "-1" : text);
}

void options_parse(int argc, char **argv, options *out)
{
    *out = (options){.min_bytes = UNSET,
                     .max_bytes = UNSET,
                     .step_bytes = MIB,
                     .step_factor = 1,
                     .iterations = 20,
                     .warmups = 1,
                     .calls_per_iteration = 1,
                     .cycles = 1,
                     .checks = 1,
                     .average = AVERAGE_MEAN,
                     .types = 1U << HVD_FLOAT32,
                     .ops = 1U << HVD_SUM};
    int algorithm = -1, ignored;
    const flag flags[] = {
        {'b', "minbytes", "SIZE", "the first size (32M)", parse_bytes, &out->min_bytes, 0, 0},
        {'e', "maxbytes", "SIZE", "the last size (32M)", parse_bytes, &out->max_bytes, 0, 0},
        {'i', "stepbytes", "SIZE", "step between sizes (1M)", parse_bytes, &out->step_bytes, 0, 0},
        {'f', "stepfactor", "N", "factor between sizes, in place of a step", parse_int,
         &out->step_factor, 1, INT_MAX},
        {'n', "iters", "N", "timed iterations (20)", parse_int, &out->iterations, 1,
         MAX_ITERATIONS},
        {'w', "warmup_iters", "N", "untimed iterations before them (1)", parse_int, &out->warmups,
         0, MAX_ITERATIONS},
        {'m', "agg_iters", "N", "calls in each iteration (1)", parse_int, &out->calls_per_iteration,
         1, MAX_ITERATIONS},
        {'N', "run_cycles", "N", "times to run everything; 0 is for ever (1)", parse_int,
         &out->cycles, 0, INT_MAX},
        {'o', "op", "LIST", "sum, avg, min, max, prod or all (sum)", parse_ops, &out->ops, 0, 0},
        {'d', "datatype", "LIST", "float, double, half, bfloat16, int8... or all (float)",
         parse_types, &out->types, 0, 0},
        {'r', "root", "N", "of a broadcast or reduce; all or -1 takes each in turn (0)", parse_root,
         &out->root, EVERY_ROOT, INT_MAX},
        {'c', "check", "N", "further calls whose results are checked (1)", parse_int, &out->checks,
         0, INT_MAX},
        {'a', "average", "N", "a row's time: 0 rank 0's, 1 mean, 2 least, 3 greatest (1)",
         parse_int, &out->average, AVERAGE_RANK0, AVERAGE_MAX},
        {'z', "blocking", "N",
         "calls always block; 1 adds a barrier to each, 3 one between iterations (0)", parse_int,
         &out->blocking, 0, BARRIER_AFTER_ITERATION},
        {'u', "unalign", "N", "start the buffers this many elements in (0)", parse_int,
         &out->unalign, 0, MAX_UNALIGN},
        {'I', "per_iter_timing", "N", "1 adds columns on how the iterations' times vary (0)",
         parse_int, &out->each_iteration, 0, 1},
        {'K', "per_iter_skip", "N", "leading iterations that those columns leave out (0)",
         parse_int, &out->skipped, 0, MAX_ITERATIONS},
        {'S', "report_timestamps", "N", "1 ends each row with the date and time (0)", parse_int,
         &out->timestamps, 0, 1},
        {'C', "report_cputime", "N", "1 calls the time cputime; they are equal, as calls block (0)",
         parse_int, &out->host_time, 0, 1},
        {'y', "stream_null", "N", "1 uses CUDA's null stream, with -g 1 (0)", parse_int,
         &out->null_stream, 0, 1},
        {'g', "ngpus", "N",
         "0 for host buffers, 1 for the nearest GPU; start a rank for each GPU (0)", parse_int,
         &out->gpus, 0, 1},
        {'t', "nthreads", "1", "a rank is a process, so start more with mpirun", parse_int,
         &ignored, 1, 1},
        {'p', "parallel_init", "N", "no effect: a rank has one thread to start", parse_int,
         &ignored, 0, 1},
        {'M', "memory_report", "N", "no effect: memory is always reported", parse_int, &ignored, 0,
         1},
        {'R', "local_register", "N", "no effect: Halved needs no registered buffers", parse_int,
         &ignored, 0, 2},
        {'x', "cta_policy", "N", "no effect: Halved's kernels have no CTA policy", parse_int,
         &ignored, 0, 2},
        {'V', "device_cta_count", "N", "no effect: it is for -D", parse_int, &ignored, 1, 127},
        {'D', "device_implementation", "0", "Halved has no calls from inside a kernel", parse_int,
         &ignored, 0, 0},
        {'H', "host_rma_implementation", "0", "Halved has no one-sided calls", parse_int, &ignored,
         0, 0},
        {'U', "tuning", "0", "Halved's choices are shown by --compare", parse_int, &ignored, 0, 0},
        {'G', "cudagraph", "0", "a blocking call cannot be captured in a graph", parse_int,
         &ignored, 0, 0},
        {'T', "timeout", "SECONDS", "fail if one test takes longer; 0 is never (0)", parse_int,
         &out->timeout, 0, INT_MAX},
        {'J', "output_file", "FILE", "also write the results as JSON", parse_text, &out->json, 0,
         0},
        {0, "codec", "LIST", "codecs, as in none,bf16,q4 (HVD_CODEC)", parse_list, &out->codecs, 0,
         0},
        {0, "algorithm", "auto|ring|tree|direct|two-level", "between nodes (HVD_ALGORITHM)",
         parse_choice, &algorithm, 0, 0},
        {0, "input", "FILE", "raw float32, rank after rank (generated gradients)", parse_text,
         &out->input, 0, 0},
        {0, "compare", NULL, "time MPI's too, and with -g 1 NCCL's allreduce", parse_switch,
         &out->compare, 0, 0},
        thread_level_flag(),
        {0},
    };
    char purpose[128];
    snprintf(purpose, sizeof purpose, "Times and checks %s. Start it with mpirun.",
             timed_names.halved);
    parse_flags(argc, argv, purpose, flags);
    if (!timed_reduces())
        out->ops = 1U << HVD_SUM;
    if (!timed_has_root())
        out->root = 0;

    out->algorithm = (hvd_algorithm)(HVD_ALGORITHM_AUTO + algorithm);
    if (out->step_factor == 1 && out->step_bytes == 0)
        fail("--stepbytes must be at least 1");
    if (out->each_iteration && out->skipped >= out->iterations)
        fail("--per_iter_skip %d leaves none of the %d iterations", out->skipped, out->iterations);
    /* A misspelt codec should not wait until the ones before it have run. */
    for (int i = 0; i < out->codecs.count; i++)
        require(hvd_codec_describe(out->codecs.items[i], 0, NULL));
}

void options_settle_sizes(options *given, size_t share)
{
    size_t usual = share ? share * sizeof(float) : 32 * MIB;
    if (given->min_bytes == UNSET)
        given->min_bytes = given->max_bytes < usual ? given->max_bytes : usual;
    if (given->max_bytes == UNSET)
        given->max_bytes = given->min_bytes > usual ? given->min_bytes : usual;
    if (given->min_bytes > given->max_bytes)
        fail("--minbytes (%zu) is more than --maxbytes (%zu)", given->min_bytes, given->max_bytes);
}

size_t next_size(const options *given, size_t bytes)
{
    size_t factor = (size_t)given->step_factor;
    if (factor == 1)
        return bytes + given->step_bytes;
    if (bytes == 0)
        return 1;
    return bytes > SIZE_MAX / factor ? SIZE_MAX : bytes * factor;
}
