/* Whichever CUDA or NCCL call fails, every rank gets HVD_ERR_DEVICE with its message or else the
 * right result, and none hangs. */
#include "tests/device/gpu.h"
#include "tests/sim/sim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 3 * 1024 + 5, MAX_POINTS = 64, NAME = 48 };

static bool sweeping;
static uint64_t sound_device_bytes; /* what a rank takes if nothing fails */

typedef struct attempt {
    hvd_status status;
    bool injected;
    bool fell_back; /* from CUDA IPC to the host's shared memory */
    char message[512];
} attempt;

/* Starts the library, and makes its first call, whose set-up is part of what can fail. */
static attempt attempt_call(const char *codec, const char *point, int nth)
{
    start("HVD_TIMEOUT=10");
    static float values[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        values[i] = (float)(i % 16);
    void *buffer = memory_alloc(sizeof values);
    memory_upload(buffer, values, sizeof values);
    CHECK_CUDA(cudaStreamSynchronize(NULL)); /* or the upload would be among the points */
    world_barrier();

    sim_inject(point, nth);
    attempt a = {.status = hvd_allreduce(buffer, buffer, COUNT, HVD_FLOAT32, HVD_SUM,
                                         HVD_OPTIONS(.codec = codec))};
    a.injected = sim_injected();
    snprintf(a.message, sizeof a.message, "%s", a.status == HVD_OK ? "" : hvd_last_error());
    sim_disarm();

    if (a.status == HVD_OK) {
        hvd_statistics s = HVD_STATISTICS_INIT;
        CHECK_OK(hvd_stats(&s));
        a.fell_back = s.device_bytes < sound_device_bytes;
        sound_device_bytes = sweeping ? sound_device_bytes : s.device_bytes;
        memory_download(values, buffer, sizeof values);
        size_t wrong = 0;
        for (size_t i = 0; i < COUNT; i++)
            wrong += values[i] != (float)(i % 16) * (float)world.size;
        CHECK_THAT(!wrong, "the call succeeded with %zu wrong values", wrong);
    }
    /* A rank that got through learns here that a peer did not. */
    if (world_sum(a.status != HVD_OK))
        hvd_barrier(NULL);
    stop();
    sim_recover();
    memory_free(buffer);
    return a;
}

static void check_failure(const char *codec, int victim, const char *point, int nth)
{
    check_context("codec %s, pass %d through %s fails on rank %d", codec, nth, point, victim);
    bool is_victim = world.rank == victim;
    attempt a = attempt_call(codec, is_victim ? point : NULL, nth);

    /* A peer may have all that it needs before the failure. */
    if ((a.injected && !a.fell_back) || a.status != HVD_OK) {
        CHECK_THAT(a.status == HVD_ERR_DEVICE, "status %d: %s", a.status, a.message);
        CHECK_CONTAINS(a.message, SIM_INJECTED);
    }
    /* How often a rank polls varies, so a later pass need not come. */
    CHECK_THAT(a.injected || !is_victim || nth > 1, "the failure was never injected");
}

/* The first and the last pass through every point that a sound call passes on `victim`. */
static void sweep(const char *codec, int victim)
{
    static struct {
        char name[NAME];
        int passes;
    } mine[MAX_POINTS], all[MAX_RANKS][MAX_POINTS];
    sweeping = false;
    CHECK_OK(attempt_call(codec, NULL, 0).status);
    sweeping = true;
    for (int i = 0; i < MAX_POINTS; i++) {
        sim_point point = sim_point_at(i);
        snprintf(mine[i].name, NAME, "%s", point.name ? point.name : "");
        mine[i].passes = point.passes;
    }
    world_gather(mine, all, sizeof mine);

    int points = 0;
    for (; points < MAX_POINTS && all[victim][points].passes; points++) {
        check_failure(codec, victim, all[victim][points].name, 1);
        if (all[victim][points].passes > 1)
            check_failure(codec, victim, all[victim][points].name, all[victim][points].passes);
    }
    CHECK(points > 0);
    case_note("%d points of failure on rank %d", points, victim);
}

CASE(failures, exact)
{
    sweep("none", world.size / 2);
}

/* bf16 holds these small integers exactly. */
CASE(failures, coded)
{
    sweep("bf16", 0);
}

/* No call of CUDA's runtime works after a kernel has crashed, not even the choice of a GPU. NCCL
 * must still be aborted on its own, or the simulation ends the process. */
CASE(failures, exact_after_a_crash)
{
    start("HVD_TIMEOUT=10");
    static const float zeros[COUNT];
    void *buffer = memory_alloc(sizeof zeros);
    memory_upload(buffer, zeros, sizeof zeros);
    CHECK_OK(hvd_allreduce(buffer, buffer, COUNT, HVD_FLOAT32, HVD_AVERAGE, NULL));
    sim_inject(world_is_last() ? "running kernel" : NULL, 1);
    hvd_status status = hvd_allreduce(buffer, buffer, COUNT, HVD_FLOAT32, HVD_AVERAGE, NULL);
    sim_disarm();
    if (status == HVD_OK && !world_is_last()) /* it had all that it needed, and learns here */
        status = hvd_barrier(NULL);
    CHECK_THAT(status == HVD_ERR_DEVICE, "status %d: %s", status, hvd_last_error());
    stop();
    sim_recover();
    memory_free(buffer);
}
