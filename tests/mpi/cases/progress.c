/* Who advances asynchronous calls: a thread at MPI_THREAD_MULTIPLE, polls and waits below it. */
#include "tests/mpi/tensors.h"

#include <dirent.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PATIENCE 30.0 /* seconds */

static bool may_have_thread(void)
{
    int level = 0;
    MPI_Query_thread(&level);
    return level == MPI_THREAD_MULTIPLE;
}

/* The rest of the line of a thread's status that opens with `field`. */
static const char *status_of(int thread, const char *field)
{
    static char line[256];
    snprintf(line, sizeof line, "/proc/self/task/%d/status", thread);
    FILE *file = fopen(line, "re");
    bool found = false;
    while (file && !found && fgets(line, sizeof line, file))
        found = strncmp(line, field, strlen(field)) == 0;
    if (file)
        fclose(file);
    return found ? line + strlen(field) : "";
}

/* 0 if there is none. */
static int progress_thread(void)
{
    int found = 0;
    DIR *threads = opendir("/proc/self/task");
    CHECK(threads);
    for (const struct dirent *each; threads && (each = readdir(threads));) {
        int thread = (int)strtol(each->d_name, NULL, 10);
        found = strcmp(status_of(thread, "Name:"), "\thvd progress\n") == 0 ? thread : found;
    }
    if (threads)
        closedir(threads);
    return found;
}

/* Reading the statistics advances nothing. */
static bool calls_pass(uint64_t count, double seconds)
{
    for (double end = time_now() + seconds; library_stats().calls <= count && time_now() < end;)
        pause_for(0.005);
    return library_stats().calls > count;
}

static bool finishes_unattended(tensor *t, double seconds)
{
    uint64_t before = library_stats().calls;
    tensor_fill(t, before);
    tensor_submit(t);
    return calls_pass(before, seconds);
}

CASE(progress, needs_no_poll_if_and_only_if_there_is_a_thread)
{
    START();
    tensor t = tensor_make(0, 3000 + scaled(100000), HVD_FLOAT32);
    for (int turn = 0; turn < 2; turn++) {
        CHECK(finishes_unattended(&t, may_have_thread() ? PATIENCE : 0.05) == may_have_thread());
        CHECK((progress_thread() != 0) == may_have_thread());
        for (int done = 0; !done; sched_yield())
            CHECK_OK(hvd_poll(t.handle, &done));
        tensor_finish(&t);
    }
    stop();
    for (double end = time_now() + PATIENCE; progress_thread() && time_now() < end;)
        sched_yield(); /* a thread is listed for a moment after it has been joined */
    CHECK(!progress_thread());
    tensor_free(&t);
}

CASE(progress, blocking_calls_start_no_thread)
{
    START();
    hvd_process_set set = 0;
    trial_run((trial){.count = 20000});
    CHECK_OK(hvd_add_process_set((int[]){0, 1}, 2, &set));
    CHECK_OK(hvd_join(NULL, NULL));
    pause_for(0.05);
    CHECK(!progress_thread());
}

static int start_thread(void)
{
    tensor t = tensor_make(0, 100, HVD_FLOAT32);
    CHECK(finishes_unattended(&t, PATIENCE));
    tensor_finish(&t);
    tensor_free(&t);
    CHECK(progress_thread());
    return progress_thread();
}

static long times_asleep(int thread)
{
    return strtol(status_of(thread, "voluntary_ctxt_switches:"), NULL, 10);
}

CASE(progress, the_thread_never_wakes_while_idle)
{
    if (!may_have_thread()) {
        case_skip("there is no thread at this level");
        return;
    }
    START();
    int thread = start_thread();
    pause_for(0.3);
    long before = times_asleep(thread);
    pause_for(0.3);
    CHECK_CONTAINS(status_of(thread, "State:"), "sleeping");
    CHECK(before > 0 && times_asleep(thread) == before);
}

CASE(progress, the_thread_sleeps_through_a_wait_and_then_takes_over)
{
    if (!may_have_thread()) {
        case_skip("there is no thread at this level");
        return;
    }
    START();
    int thread = start_thread();
    tensor both[] = {tensor_make(1, 100, HVD_FLOAT32), tensor_make(2, 100, HVD_FLOAT32)};
    uint64_t calls = library_stats().calls;
    long before = times_asleep(thread);
    for (int i = 0; i < 2; i++) {
        pause_for(world.rank == 0 ? 0 : 0.5);
        tensor_fill(&both[i], i);
        tensor_submit(&both[i]);
    }
    tensor_finish(&both[0]);
    CHECK(world.rank != 0 || times_asleep(thread) - before < 200);
    CHECK(calls_pass(calls + 1, PATIENCE));
    tensor_finish(&both[1]);
    for (int i = 0; i < 2; i++)
        tensor_free(&both[i]);
}

/* The submitting thread is free to run anywhere, so inheriting its CPUs would not do. */
CASE(progress, the_thread_keeps_to_the_ranks_cores)
{
    if (!may_have_thread()) {
        case_skip("there is no thread at this level");
        return;
    }
    cpu_set_t all, own, found;
    CPU_ZERO(&own);
    CHECK(sched_getaffinity(0, sizeof all, &all) == 0);
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &all) && seen++ == world.rank % CPU_COUNT(&all))
            CPU_SET(cpu, &own);
    CHECK(sched_setaffinity(0, sizeof own, &own) == 0);
    START();
    CHECK(sched_setaffinity(0, sizeof all, &all) == 0);
    CHECK(sched_getaffinity(start_thread(), sizeof found, &found) == 0);
    CHECK(CPU_EQUAL(&found, &own));
    CHECK(sched_getaffinity(0, sizeof found, &found) == 0);
    CHECK(CPU_EQUAL(&found, &all));
}
