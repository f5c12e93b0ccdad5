/* Times a sum with summation servers, and on the same workers without. The last ranks serve. */
#include "common/fail.h"
#include "common/flags.h"
#include "common/timing.h"

#include <hvd_mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int servers = 1, iterations = 5;
static size_t bytes = 16 << 20;
static const char *codec = "none";

/* Servers take no part in a process set's calls. */
static hvd_process_set set_of_all_workers(void)
{
    int *ranks = allocate((size_t)hvd_size(), sizeof *ranks);
    for (int rank = 0; rank < hvd_size(); rank++)
        ranks[rank] = rank;
    hvd_process_set set = 0;
    require(hvd_add_process_set(ranks, hvd_size(), &set));
    free(ranks);
    return set;
}

static double time_call(const float *input, float *output, const hvd_options *options)
{
    require(hvd_barrier(NULL));
    double start = now();
    require(hvd_allreduce(input, output, bytes / sizeof(float), HVD_FLOAT32, HVD_SUM, options));
    return now() - start;
}

static double race(const char *title, const float *input, float *output, hvd_process_set set)
{
    const hvd_options *options = HVD_OPTIONS(.codec = codec, .process_set = set, .name = title);
    double *samples = allocate((size_t)iterations, sizeof *samples);
    for (int i = -1; i < iterations; i++)
        samples[i < 0 ? 0 : i] = time_call(input, output, options);
    hvd_statistics stats = HVD_STATISTICS_INIT;
    require(hvd_stats_of(options, &stats));
    require(hvd_allreduce(samples, samples, (size_t)iterations, HVD_FLOAT64, HVD_MAX, NULL));
    double seconds = median(samples, iterations);
    if (hvd_rank() == 0)
        printf("%-8s %12.1f %14.1f %12llu  %s/%s\n", title, 1e6 * seconds,
               1e6 * stats.predicted_seconds, (unsigned long long)(stats.wire_bytes / stats.calls),
               stats.codec, stats.algorithm);
    free(samples);
    return seconds;
}

static void work(void)
{
    size_t count = bytes / sizeof(float);
    float *input = allocate(count, sizeof *input), *output = allocate(count, sizeof *output);
    for (size_t i = 0; i < count; i++)
        input[i] = (float)((i * 7 + (size_t)hvd_rank()) % 251) - 125;
    if (hvd_rank() == 0)
        printf("# %d workers, %zu bytes\n# %-6s %12s %14s %12s  plan\n", hvd_size(), bytes, "",
               "time (us)", "predicted (us)", "sent (B)");
    double alone = race("alone", input, output, set_of_all_workers());
    double served = race("served", input, output, 0);
    if (hvd_rank() == 0)
        printf("speed-up %12.3f\n", alone / served);
    free(input);
    free(output);
}

int main(int argc, char **argv)
{
    const flag flags[] = {
        {0, "servers", "N", "ranks that serve; 0 beside hvd serve (1)", parse_int, &servers, 0,
         1 << 20},
        {'b', "bytes", "SIZE", "of float32 (16M)", parse_bytes, &bytes, 0, 0},
        {'n', "iters", "N", "timed iterations (5)", parse_int, &iterations, 1, 1 << 20},
        {0, "codec", "CODEC", "that the calls permit (none)", parse_text, &codec, 0, 0},
        {0},
    };
    parse_flags(argc, argv, "Times a sum with and without servers. Start it with mpirun.", flags);
    int rank, size;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size < servers + 2)
        fail("%d servers and two workers need %d ranks, not %d", servers, servers + 2, size);
    if (rank >= size - servers) {
        require(hvd_serve());
    } else {
        require(hvd_init());
        work();
        require(hvd_shutdown());
    }
    MPI_Finalize();
    return EXIT_SUCCESS;
}
