/* Times MPI_Allreduce through the preload, which is linked in, against MPI's own and hvd_allreduce.
 * On one rank every call is passed through, and MPI's part is small enough to show what that adds.
 */
#include "common/fail.h"
#include "common/job.h"
#include "common/timing.h"

#include <dlfcn.h>
#include <hvd_mpi.h>
#include <stdlib.h>

enum { MAX_ITERATIONS = 100000000, CONTENDERS = 3 };

static int iterations = 20, calls = 1;
static bool nonblocking, in_place;
static float *input, *output;

static struct {
    __typeof__(PMPI_Allreduce) *allreduce;
    __typeof__(PMPI_Iallreduce) *iallreduce;
    __typeof__(PMPI_Wait) *wait;
} own;

/* The preload stands in front of the PMPI_ names too, so MPI's own are looked up in its library. */
static void find_mpis_own(void)
{
    Dl_info found;
    void *mpi = dladdr(dlsym(RTLD_NEXT, "PMPI_Comm_rank"), &found)
                    ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                    : NULL;
    if (!mpi)
        fail("cannot find MPI's library");
    own.allreduce = dlsym(mpi, "PMPI_Allreduce");
    own.iallreduce = dlsym(mpi, "PMPI_Iallreduce");
    own.wait = dlsym(mpi, "PMPI_Wait");
}

static void by_mpi(int count)
{
    const void *from = in_place ? MPI_IN_PLACE : input;
    MPI_Request request;
    if (!nonblocking)
        own.allreduce(from, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    else if (!own.iallreduce(from, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD, &request))
        own.wait(&request, MPI_STATUS_IGNORE);
}

static void by_preload(int count)
{
    const void *from = in_place ? MPI_IN_PLACE : input;
    MPI_Request request;
    if (!nonblocking)
        MPI_Allreduce(from, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    else if (!MPI_Iallreduce(from, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD, &request))
        MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void directly(int count)
{
    require(hvd_allreduce(in_place ? output : input, output, (size_t)count, HVD_FLOAT32, HVD_SUM,
                          NULL));
}

static void race(int count, double *samples)
{
    void (*const contenders[CONTENDERS])(int) = {by_mpi, by_preload, directly};
    for (int iteration = -1; iteration < iterations; iteration++) {
        for (int c = 0; c < CONTENDERS; c++) {
            double start = start_together();
            for (int i = 0; i < calls; i++)
                contenders[c](count);
            samples[c * iterations + (iteration < 0 ? 0 : iteration)] = (now() - start) / calls;
        }
    }
    double us[CONTENDERS];
    for (int c = 0; c < CONTENDERS; c++)
        us[c] = 1e6 * median_of_slowest(samples + c * iterations, iterations);
    say("%12zu %12.3f %12.3f %12.3f %12.0f %9.2f\n", count * sizeof(float), us[0], us[1], us[2],
        1e3 * (us[1] - us[0]), us[0] / us[1]);
}

int main(int argc, char **argv)
{
    size_t least = 8, most = 16 << 20;
    int factor = 4;
    const flag flags[] = {
        {'b', "minbytes", "SIZE", "first size (8)", parse_bytes, &least, 0, 0},
        {'e', "maxbytes", "SIZE", "last size (16M)", parse_bytes, &most, 0, 0},
        {'f', "stepfactor", "N", "factor between sizes (4)", parse_int, &factor, 2, 1024},
        {'n', "iters", "N", "timed iterations (20)", parse_int, &iterations, 1, MAX_ITERATIONS},
        {'m', "agg_iters", "N", "calls in each (1)", parse_int, &calls, 1, MAX_ITERATIONS},
        {0, "nonblocking", NULL, "MPI_Iallreduce and MPI_Wait", parse_switch, &nonblocking, 0, 0},
        {0, "in-place", NULL, "MPI_IN_PLACE", parse_switch, &in_place, 0, 0},
        thread_level_flag(),
        {0},
    };
    parse_flags(argc, argv, "Times float sums through the preload. Start it with mpirun.", flags);
    most = most < least ? least : most;
    if (least < sizeof(float) || most > (size_t)4 << 30)
        fail("sizes must be from 4 bytes to 4G");
    job_start();
    find_mpis_own();
    hvd_mpi_prepare(MPI_COMM_WORLD);

    input = allocate(most, 1);
    output = allocate(most, 1);
    for (size_t i = 0; i < most / sizeof(float); i++)
        input[i] = (float)((i * 7 + (size_t)hvd_rank()) % 251) - 125;
    double *samples = allocate((size_t)iterations * CONTENDERS, sizeof *samples);
    say("# %10s %12s %12s %12s %12s %9s\n", "size (B)", "MPI (us)", "preload (us)", "direct (us)",
        "extra (ns)", "speed-up");
    for (size_t bytes = least; bytes <= most; bytes *= (size_t)factor)
        race((int)(bytes / sizeof(float)), samples);
    free(samples);
    free(input);
    free(output);
    job_stop();
    return EXIT_SUCCESS;
}
