/* Encoding on several threads. The launch needs two nodes or more. */
#include "tests/mpi/trial.h"

#include <dirent.h>
#include <sched.h>

static int threads_running(void)
{
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (const struct dirent *entry; tasks && (entry = readdir(tasks));)
        count += entry->d_name[0] != '.';
    if (tasks)
        closedir(tasks);
    return count;
}

/* Two calls, so that the second digest depends on what the first has left in the residual. */
static uint64_t digest_of(const char *codec, hvd_algorithm algorithm)
{
    trial t = {.count = scaled(1000003),
               .type = codec_takes(codec, HVD_FLOAT32) ? HVD_FLOAT32 : HVD_FLOAT64,
               .options = {.codec = codec, .name = codec, .algorithm = algorithm}};
    uint64_t first = trial_run(t).digest;
    return mix(first, trial_run(t).digest);
}

CASE(threads, never_change_a_bit)
{
    static const char *const codecs[] = {"q4",        "lossless",    "abs:1e-3",    "topk:0.01",
                                         "qsgd-mn:4", "q:nmse=1e-3", "randomk:0.1", "fp32"};
    uint64_t alone[LENGTH(codecs)];
    for (int several = 0; several < 2; several++) {
        start("HVD_SELECTIVE=0 HVD_FRAGMENT=16K HVD_THREADS=%d", several ? 4 : 1);
        for (size_t i = 0; i < LENGTH(codecs); i++) {
            uint64_t digest = digest_of(codecs[i], FIRST_SCHEDULE + i % 3);
            CHECK(!several || digest == alone[i]);
            alone[i] = digest;
        }
    }
}

/* How many threads a large coded call adds. */
static int added_under(const char *settings)
{
    start("HVD_SELECTIVE=0 %s", settings);
    int before = threads_running();
    trial_run((trial){.count = 1000003, .options.codec = "q4"});
    int added = threads_running() - before;
    stop();
    /* A thread that has been joined can linger in the list. */
    for (int look = 0; look < 1000 && threads_running() > before; look++)
        pause_for(0.001);
    CHECK(threads_running() == before);
    return added;
}

CASE(threads, start_when_asked_and_keep_within_the_mask)
{
    cpu_set_t all, one;
    CHECK(sched_getaffinity(0, sizeof all, &all) == 0);
    CHECK(added_under("") == 0);
    CHECK(added_under("HVD_THREADS=2") == (CPU_COUNT(&all) > 1));

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    CHECK(added_under("HVD_THREADS=8") == 0);
    CHECK(sched_setaffinity(0, sizeof all, &all) == 0);
}
