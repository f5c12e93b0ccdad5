/* Times hvd_barrier, and with --compare MPI_Barrier in turn with it. */
#include "common/fail.h"
#include "common/job.h"
#include "common/timing.h"

#include <stdlib.h>

enum { MAX_ITERATIONS = 100000000 };

static void halved_barrier(void)
{
    require(hvd_barrier(NULL));
}

static void mpi_barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Ranks leave a barrier at different times, so one call alone would mostly measure that skew. */
static double microseconds_per_call(void (*barrier)(void), int calls)
{
    double start = start_together();
    for (int i = 0; i < calls; i++)
        barrier();
    return (now() - start) * 1e6 / calls;
}

int main(int argc, char **argv)
{
    int iterations = 200, warmups = 20, calls = 10;
    bool compare = false;
    const flag flags[] = {
        {'n', "iters", "N", "timed iterations (200)", parse_int, &iterations, 1, MAX_ITERATIONS},
        {'w', "warmup_iters", "N", "untimed iterations before them (20)", parse_int, &warmups, 0,
         MAX_ITERATIONS},
        {'m', "agg_iters", "N", "calls in each iteration (10)", parse_int, &calls, 1,
         MAX_ITERATIONS},
        {0, "compare", NULL, "time MPI_Barrier too", parse_switch, &compare, 0, 0},
        thread_level_flag(),
        {0},
    };
    parse_flags(argc, argv, "Times hvd_barrier. Start it with mpirun.", flags);
    job_start();

    double *halved_times = allocate((size_t)iterations, sizeof(double));
    double *mpi_times = allocate((size_t)iterations, sizeof(double));
    for (int iteration = -warmups; iteration < iterations; iteration++) {
        int slot = iteration < 0 ? 0 : iteration;
        halved_times[slot] = microseconds_per_call(halved_barrier, calls);
        if (compare)
            mpi_times[slot] = microseconds_per_call(mpi_barrier, calls);
    }

    double halved = median_of_slowest(halved_times, iterations);
    say("# Medians of %d iterations of %d calls, each the largest over ranks\n", iterations, calls);
    say("# %-11s  %9s%s\n", "barrier", "time (us)", compare ? "  speed-up" : "");
    if (compare) {
        double mpi = median_of_slowest(mpi_times, iterations);
        say("  %-11s  %9.2f  %8.2f\n", "MPI_Barrier", mpi, 1.0);
        say("  %-11s  %9.2f  %8.2f\n", "hvd_barrier", halved, mpi / halved);
    } else {
        say("  %-11s  %9.2f\n", "hvd_barrier", halved);
    }
    free(halved_times);
    free(mpi_times);
    job_stop();
    return EXIT_SUCCESS;
}
