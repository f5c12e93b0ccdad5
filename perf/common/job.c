#include "job.h"

#include "fail.h"
#include "launcher.h"
#include "timing.h"

#include <hvd_mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { LEVEL_MULTIPLE, LEVEL_SINGLE };
static int thread_level = LEVEL_MULTIPLE;
static MPI_Comm group_ranks;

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
    MPI_Init_thread(NULL, NULL,
                    thread_level == LEVEL_SINGLE ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &level);
    group_ranks = MPI_COMM_WORLD;
    require(hvd_init());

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
    if (group_ranks != MPI_COMM_WORLD)
        MPI_Comm_free(&group_ranks);
    MPI_Finalize();
}

void job_split(int group)
{
    if (over_job(group, MPI_MIN) == over_job(group, MPI_MAX))
        return;
    require(hvd_shutdown());
    MPI_Comm_split(MPI_COMM_WORLD, group, job_rank(), &group_ranks);
    require(hvd_init_comm(group_ranks));
}

MPI_Comm job_group(void)
{
    return group_ranks;
}

int job_rank(void)
{
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

int job_size(void)
{
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return size;
}

void say(const char *format, ...)
{
    if (job_rank() != 0)
        return;
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
}

static double over(MPI_Comm ranks, double value, MPI_Op op)
{
    double result;
    MPI_Allreduce(&value, &result, 1, MPI_DOUBLE, op, ranks);
    return result;
}

double over_ranks(double value, MPI_Op op)
{
    return over(group_ranks, value, op);
}

double over_job(double value, MPI_Op op)
{
    return over(MPI_COMM_WORLD, value, op);
}

bool on_all_ranks(bool holds)
{
    return over_job(holds, MPI_MIN) > 0;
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
