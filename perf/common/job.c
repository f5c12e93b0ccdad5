#include "job.h"

#include "fail.h"
#include "launcher.h"
#include "timing.h"

#include <hvd.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { LEVEL_MULTIPLE, LEVEL_SINGLE };
static int thread_level = LEVEL_MULTIPLE;

flag thread_level_flag(void)
{
    return (flag){.name = "thread-level",
                  .value = "multiple|single",
                  .help = "MPI's thread level, for all contenders (multiple)",
                  .parse = parse_choice,
                  .target = &thread_level};
}

static const char *level_name(int level)
{
    if (level == MPI_THREAD_MULTIPLE)
        return "multiple";
    if (level == MPI_THREAD_SERIALIZED)
        return "serialized";
    return level == MPI_THREAD_FUNNELED ? "funneled" : "single";
}

void job_start(void)
{
    int level, length;
    if (thread_level == LEVEL_SINGLE)
        MPI_Init_thread(NULL, NULL, MPI_THREAD_SINGLE, &level);
    require(hvd_init());
    MPI_Query_thread(&level);

    char mpi[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Get_library_version(mpi, &length);
    mpi[strcspn(mpi, ",\n")] = '\0';
    for (char *tab; (tab = strchr(mpi, '\t'));)
        *tab = ' ';
    if (hvd_size() == 1 && launcher_size() > 1)
        fail("the launcher started %d processes, but each is alone in its MPI_COMM_WORLD: it "
             "belongs to another MPI. Use the mpirun of the one in this program (%s)",
             launcher_size(), mpi);

    /* A launcher's pipe would otherwise hold back the rows until the end. */
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    int nodes = (int)over_ranks(hvd_local_rank() == 0, MPI_SUM);
    say("# Halved %s, %s, thread level %s, ranks: %d, nodes: %d\n", HVD_VERSION, mpi,
        level_name(level), hvd_size(), nodes);
}

void job_stop(void)
{
    require(hvd_shutdown());
    if (thread_level == LEVEL_SINGLE)
        MPI_Finalize();
}

void say(const char *format, ...)
{
    if (hvd_rank() != 0)
        return;
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
}

double over_ranks(double value, MPI_Op op)
{
    double result;
    MPI_Allreduce(&value, &result, 1, MPI_DOUBLE, op, MPI_COMM_WORLD);
    return result;
}

bool on_all_ranks(bool holds)
{
    return over_ranks(holds, MPI_MIN) > 0;
}

double start_together(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    return now();
}

double median_of_slowest(double *samples, int count)
{
    MPI_Allreduce(MPI_IN_PLACE, samples, count, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return median(samples, count);
}
