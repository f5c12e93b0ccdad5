/* Replays a training step's gradients, and reports how close each way of averaging them comes to
 * linear scaling. */
#include "common/fail.h"
#include "common/job.h"
#include "model/gradients.h"
#include "model/step.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ALGORITHM_NAMES "auto|ring|tree|direct"
#define CALIBRATION_TOLERANCE 0.01
enum { MAX_CALIBRATION_STEPS = 10, MAX_STEPS = 1000000, DEFAULT_SHARE = 55 };

static struct {
    int architecture, scale, batch, step_ms, share, steps, warmups;
    list algorithms, codecs;
    size_t bucket_bytes;
    bool wait_for_all, compare, describe;
} given = {.scale = 1, .batch = 32, .steps = 3, .warmups = 1, .bucket_bytes = 1 << 20};

static model network;
static float *gradients;

typedef struct contender {
    const char *algorithm, *codec;
} contender;

static const contender mpi = {"MPI", "none"}, plain_ring = {"ring", "none"};

static bool same(contender one, contender other)
{
    return strcmp(one.algorithm, other.algorithm) == 0 && strcmp(one.codec, other.codec) == 0;
}

static hvd_algorithm algorithm_named(const char *name)
{
    int position;
    parse_choice(&(flag){.name = "algorithm", .value = ALGORITHM_NAMES, .target = &position}, name);
    return (hvd_algorithm)(HVD_ALGORITHM_AUTO + position);
}

static reducer *open_reducer(contender who)
{
    gradients_fill(gradients, network.parameters);
    if (same(who, mpi))
        return mpi_reducer(&network, gradients, given.bucket_bytes);
    return halved_reducer(&network, gradients, algorithm_named(who.algorithm), who.codec);
}

/* Finds the compute time that makes up `share` of a step with the plain ring. A step's time grows
 * more slowly than its compute time, so this fixed-point iteration converges. */
static double calibrate(double share)
{
    reducer *ring = open_reducer(plain_ring);
    double compute = 0;
    start_together();
    for (int i = 0; i < MAX_CALIBRATION_STEPS; i++) {
        double step = over_ranks(play_step(&network, ring, compute, given.wait_for_all), MPI_MAX);
        bool close = fabs(compute / step - share) < CALIBRATION_TOLERANCE;
        say("# Calibrating: with %.1f ms of compute the ring takes %.1f ms\n", compute * 1e3,
            step * 1e3);
        compute = share * step;
        if (close)
            break;
    }
    ring->close(ring);
    return compute;
}

static hvd_statistics statistics(void)
{
    hvd_statistics totals = HVD_STATISTICS_INIT;
    require(hvd_stats(&totals));
    return totals;
}

static void measure(contender who, double compute)
{
    reducer *averager = open_reducer(who);
    double *times = allocate((size_t)given.steps, sizeof *times);
    /* Warming up opens connections and allocates state, for which it need not sleep. */
    for (int i = 0; i < given.warmups; i++)
        play_step(&network, averager, 0, given.wait_for_all);
    hvd_statistics before = statistics();
    start_together();
    for (int i = 0; i < given.steps; i++)
        times[i] = play_step(&network, averager, compute, given.wait_for_all);
    double step = median_of_slowest(times, given.steps);
    hvd_statistics after = statistics();
    averager->close(averager);
    free(times);

    const char *fault = gradients_fault(gradients, network.parameters, given.warmups + given.steps,
                                        strcmp(who.codec, "none") == 0);
    if (fault)
        fail("wrong result: after %s %s, the gradients %s", who.algorithm, who.codec, fault);
    double wire = over_ranks((double)(after.wire_bytes - before.wire_bytes), MPI_MAX);
    double coding = over_ranks(after.codec_seconds - before.codec_seconds, MPI_MAX);
    say("  %-9s  %-16s  %10.1f  %10.1f  %10.1f", who.algorithm, who.codec, step * 1e3,
        (double)given.batch * hvd_size() / step, 100 * compute / step);
    if (same(who, mpi))
        say("  %10s  %10s\n", "-", "-");
    else
        say("  %10.2f  %10.1f\n", wire / given.steps * 1e-6, coding / given.steps * 1e3);
}

static void print_model(void)
{
    say("# %s: %d tensors, %zu parameters, %.1f MB, %.2f G multiply-adds a sample\n", network.name,
        network.count, network.parameters, (double)(network.parameters * sizeof(float)) * 1e-6,
        network.work * 1e-9);
    if (network.scale > 1)
        say("# SCALED DOWN: each tensor has 1/%d of its rows\n", network.scale);
}

static void print_tensors(void)
{
    say("# %-32s  %10s  %8s  %s\n", "tensor", "count", "work (%)", "shape");
    for (const tensor *each = network.tensors; each < network.tensors + network.count; each++) {
        say("  %-32s  %10zu  %8.2f  ", each->name, each->count, 100 * each->work / network.work);
        for (size_t i = 0; i < each->dimensions; i++)
            say("%zu%s", each->shape[i], i + 1 < each->dimensions ? "x" : "\n");
    }
}

/* A misspelt codec should not cost the minutes before its turn. */
static void try_codecs(void)
{
    for (int i = 0; i < given.codecs.count; i++) {
        float value = 0;
        require(hvd_allreduce(&value, &value, 1, HVD_FLOAT32, HVD_AVERAGE,
                              HVD_OPTIONS(.codec = given.codecs.items[i], .name = "trial")));
        require(hvd_state_drop(NULL));
    }
}

static void measure_all(void)
{
    int level;
    MPI_Query_thread(&level);
    if (level != MPI_THREAD_MULTIPLE)
        fail("this MPI lacks MPI_THREAD_MULTIPLE, so nothing would move during the compute");
    try_codecs();
    gradients = allocate(network.parameters, sizeof *gradients);
    double compute = given.step_ms ? given.step_ms * 1e-3 : calibrate(given.share * 0.01);
    say("# Compute: %.1f ms a step of %d samples a rank, emulated by sleeping\n", compute * 1e3,
        given.batch);
    say("# The forward pass waits for %s; medians of %d steps, each the longest over ranks\n",
        given.wait_for_all ? "all gradients" : "each layer as it needs it", given.steps);
    say("# %-9s  %-16s  %10s  %10s  %10s  %10s  %10s\n", "algorithm", "codec", "step (ms)",
        "samples/s", "linear (%)", "wire (MB)", "codec (ms)");

    bool with_ring = given.compare || !given.step_ms;
    if (given.compare)
        measure(mpi, compute);
    if (with_ring)
        measure(plain_ring, compute);
    for (int a = 0; a < given.algorithms.count; a++) {
        for (int c = 0; c < given.codecs.count; c++) {
            contender who = {given.algorithms.items[a], given.codecs.items[c]};
            if (!(with_ring && same(who, plain_ring)))
                measure(who, compute);
        }
    }
    free(gradients);
}

static void read_flags(int argc, char **argv)
{
    const flag flags[] = {
        {0, "model", MODEL_NAMES, "whose gradients (vgg19)", parse_choice, &given.architecture, 0,
         0},
        {0, "scale", "N", "keep 1/N of each tensor's rows (1)", parse_int, &given.scale, 1,
         INT_MAX},
        {0, "describe", NULL, "only list the tensors", parse_switch, &given.describe, 0, 0},
        {0, "step-ms", "N", "a step's compute time (calibrated)", parse_int, &given.step_ms, 1,
         INT_MAX},
        {0, "share", "PERCENT", "of linear, that the uncompressed ring is calibrated to (55)",
         parse_int, &given.share, 1, 99},
        {0, "batch", "N", "samples a rank in a step (32)", parse_int, &given.batch, 1, INT_MAX},
        {0, "wait-all", NULL, "start the forward pass only when all gradients are in", parse_switch,
         &given.wait_for_all, 0, 0},
        {0, "algorithm", "LIST", "of " ALGORITHM_NAMES " (auto)", parse_list, &given.algorithms, 0,
         0},
        {0, "codec", "LIST", "each runs with each algorithm (none,q4,onebit)", parse_list,
         &given.codecs, 0, 0},
        {0, "compare", NULL, "add MPI's allreduce and the uncompressed ring", parse_switch,
         &given.compare, 0, 0},
        {0, "bucket", "SIZE", "the most that one call to MPI's reduces (1M)", parse_bytes,
         &given.bucket_bytes, 0, 0},
        {'n', "iters", "N", "timed steps (3)", parse_int, &given.steps, 1, MAX_STEPS},
        {'w', "warmup_iters", "N", "untimed steps before them, without compute (1)", parse_int,
         &given.warmups, 0, MAX_STEPS},
        {0},
    };
    parse_flags(argc, argv, "Replays a training step's gradients. Start it with mpirun.", flags);
    if (given.step_ms && given.share)
        fail("--step-ms and --share both set the compute time; give one");
    if (given.bucket_bytes < 1 << 10 || given.bucket_bytes > 1 << 30)
        fail("--bucket takes a size from 1K to 1G, not %zu bytes", given.bucket_bytes);
    if (!given.share)
        given.share = DEFAULT_SHARE;
    if (!given.algorithms.count)
        list_append(&given.algorithms, "auto");
    if (!given.codecs.count)
        list_append(&given.codecs, "none,q4,onebit");
    for (int i = 0; i < given.algorithms.count; i++)
        algorithm_named(given.algorithms.items[i]);
}

int main(int argc, char **argv)
{
    read_flags(argc, argv);
    model_build(&network, (architecture)given.architecture, given.scale);
    job_start();
    print_model();
    if (given.describe)
        print_tensors();
    else
        measure_all();
    job_stop();
    return EXIT_SUCCESS;
}
