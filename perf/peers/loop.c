/* Times float32 sums of each size, and prints the microseconds of a call on the clock and on the
 * processor. With -DMPI_ONLY it needs nothing but an MPI.
 *
 *     loop MPI|none|q4 back-to-back|after-work BYTES...
 *
 * Calls follow one another, as OSU's benchmark makes them, or each comes after a pass over other
 * memory that also rewrites its input. A figure is the median over batches of the slowest rank's.
 */
#include "../common/timing.h"

#include <math.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifndef MPI_ONLY
#include <hvd.h>
#endif

enum { BATCHES = 7, WARM_UPS = 2, MOST_CALLS = 20000, WORK_BYTES = 4 << 20 };
#define BATCH_SECONDS 0.005

typedef struct sum {
    const char *codec; /* NULL for MPI's own call */
    float *input, *output;
    size_t count;
    char *work; /* or NULL */
} sum;

static void give_up(const char *why)
{
    fprintf(stderr, "loop: %s\n", why);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

static void run(const sum *s)
{
#ifndef MPI_ONLY
    if (s->codec && hvd_allreduce(s->input, s->output, s->count, HVD_FLOAT32, HVD_SUM,
                                  *s->codec ? HVD_OPTIONS(.codec = s->codec) : NULL) != HVD_OK)
        give_up(hvd_last_error());
#endif
    if (!s->codec)
        MPI_Allreduce(s->input, s->output, (int)s->count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

/* Whole numbers, whose sum is exact in any order. */
static float value_at(size_t index)
{
    return (float)(int)((unsigned)index * 0x9e3779b1U >> 24) - 128;
}

static void fill(const sum *s)
{
    for (size_t i = 0; i < s->count; i++)
        s->input[i] = value_at(i);
}

static void check(const sum *s)
{
    int ranks = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    double error = 0, energy = 0;
    for (size_t i = 0; i < s->count; i++) {
        double exact = (double)value_at(i) * ranks;
        error += (s->output[i] - exact) * (s->output[i] - exact);
        energy += exact * exact;
    }
    /* q4 stays well within this. */
    if (!(error <= (s->codec && *s->codec ? 0.05 * energy : 0)))
        give_up("a sum is wrong");
}

/* Adds to the seconds on the clock, and to those on the processor. */
static void time_calls(const sum *s, int calls, double seconds[2])
{
    MPI_Barrier(MPI_COMM_WORLD);
    double used = cpu_seconds(), began = now();
    for (int i = 0; i < calls; i++)
        run(s);
    seconds[0] += now() - began;
    seconds[1] += cpu_seconds() - used;
}

static void time_batch(const sum *s, int calls, double seconds[2])
{
    for (int i = 0; s->work && i < calls; i++) {
        memset(s->work, i, WORK_BYTES);
        fill(s);
        time_calls(s, 1, seconds);
    }
    if (!s->work)
        time_calls(s, calls, seconds);
    MPI_Allreduce(MPI_IN_PLACE, seconds, 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
}

static void measure(sum s, bool prints)
{
    s.input = aligned_alloc(64, (s.count / 16 + 1) * 64);
    s.output = aligned_alloc(64, (s.count / 16 + 1) * 64);
    if (!s.input || !s.output)
        give_up("out of memory");
    fill(&s);
    double on_clock[BATCHES], on_processor[BATCHES];
    for (int batch = -WARM_UPS, calls = 1; batch < BATCHES; batch++) {
        double seconds[2] = {0, 0};
        time_batch(&s, calls, seconds);
        on_clock[batch < 0 ? 0 : batch] = seconds[0] / calls;
        on_processor[batch < 0 ? 0 : batch] = seconds[1] / calls;
        calls = (int)fmin(ceil(BATCH_SECONDS * calls / seconds[0]), s.work ? 20 : MOST_CALLS);
    }
    check(&s);
    if (prints)
        printf("%zu %g %g\n", s.count * sizeof(float), median(on_clock, BATCHES) * 1e6,
               median(on_processor, BATCHES) * 1e6);
    free(s.input);
    free(s.output);
}

#define USAGE "usage: loop MPI|none|q4 back-to-back|after-work BYTES..."

int main(int argc, char **argv)
{
    static char work[WORK_BYTES];
    int rank = 0;
    if (argc == 2 && strcmp(argv[1], "--help") == 0)
        return puts(USAGE "\nTimes float32 sums of each size, for compare_sizes.py.") == EOF;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc < 4)
        give_up(USAGE);
    sum s = {.work = strcmp(argv[2], "after-work") == 0 ? work : NULL};
#ifndef MPI_ONLY
    s.codec = strcmp(argv[1], "MPI") == 0 ? NULL : strcmp(argv[1], "none") == 0 ? "" : argv[1];
    if (s.codec && hvd_init() != HVD_OK)
        give_up(hvd_last_error());
#else
    if (strcmp(argv[1], "MPI") != 0)
        give_up("this build has only MPI");
#endif
    for (int i = 3; i < argc; i++) {
        s.count = strtoull(argv[i], NULL, 10) / sizeof(float);
        measure(s, rank == 0);
    }
#ifndef MPI_ONLY
    if (s.codec && hvd_shutdown() != HVD_OK)
        give_up(hvd_last_error());
#endif
    return MPI_Finalize();
}
