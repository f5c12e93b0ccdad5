/* The process is left as it was found. Every case checks stdout, and every trial the input. */
#include "tests/mpi/trial.h"

#include <dirent.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

static void start_and_work(void)
{
    start("HVD_SELECTIVE=0");
    trial_run((trial){.count = 20000});
    trial_run((trial){.count = 20000, .options.codec = "q4"});
    CHECK_OK(hvd_barrier(NULL));
}

static cpu_set_t affinity(void)
{
    cpu_set_t set;
    CHECK(sched_getaffinity(0, sizeof set, &set) == 0);
    return set;
}

static void check_affinity_is_kept(cpu_set_t set)
{
    CHECK(sched_setaffinity(0, sizeof set, &set) == 0);
    start_and_work();
    cpu_set_t running = affinity();
    stop();
    cpu_set_t stopped = affinity();
    CHECK(CPU_EQUAL(&set, &running) && CPU_EQUAL(&set, &stopped));
}

CASE(guest, affinity_is_kept)
{
    cpu_set_t all = affinity(), one;
    CPU_ZERO(&one);
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &all) && seen++ == world.rank % CPU_COUNT(&all))
            CPU_SET(cpu, &one);
    check_affinity_is_kept(one);
    check_affinity_is_kept(all);
}

CASE(guest, no_signal_handler)
{
    struct sigaction before[32] = {0}, after = {0};
    for (int number = 1; number < 32; number++)
        sigaction(number, NULL, &before[number]);
    start_and_work();
    for (int number = 1; number < 32; number++) {
        sigaction(number, NULL, &after);
        CHECK_THAT(after.sa_handler == before[number].sa_handler, "signal %d is handled", number);
    }
}

static int entries_in(const char *path)
{
    int count = 0;
    DIR *folder = opendir(path);
    CHECK(folder);
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

CASE(guest, no_thread_and_no_cpu_when_idle)
{
    int threads = entries_in("/proc/self/task");
    start_and_work();
    /* CUDA and NCCL have threads of their own. */
    CHECK(memory_is_device || entries_in("/proc/self/task") == threads);
    clock_t before = clock();
    pause_for(0.2);
    CHECK(clock() - before < CLOCKS_PER_SEC / 20);
}

CASE(guest, no_file_stays_open)
{
    start_and_work(); /* MPI opens its connections when they are first used */
    stop();
    int files = entries_in("/proc/self/fd");
    start_and_work();
    stop();
    CHECK(entries_in("/proc/self/fd") == files);
}

CASE(guest, the_callers_communicator_is_left_alone)
{
    MPI_Request anything;
    int received = 0, sent = 42, done;
    MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world.comm, &anything);
    start_and_work();
    MPI_Test(&anything, &done, MPI_STATUS_IGNORE);
    CHECK_THAT(!done, "the caller received a message of the library's");
    MPI_Send(&sent, 1, MPI_INT, world.rank, 0, world.comm);
    MPI_Wait(&anything, MPI_STATUS_IGNORE);
    CHECK(received == sent);

    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(world.comm, &handler);
    CHECK(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
}
