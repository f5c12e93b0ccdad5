/* Times asynchronous calls: one alone, many small ones, an urgent one behind a large one, and none.
 * All are exact float sums in place, and every result is checked. */
#include "common/data.h"
#include "common/fail.h"
#include "common/job.h"
#include "common/timing.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MAX_ITERATIONS = 100000000, MAX_TENSORS = 1000000 };

static struct {
    bool latency, fusion, priority, idle;
    size_t small_bytes, tensor_bytes, urgent_bytes, bulk_bytes;
    int tensors, idle_ms, iterations;
} given = {.small_bytes = 8,
           .tensor_bytes = 16 << 10,
           .urgent_bytes = 64 << 10,
           .bulk_bytes = 256 << 20,
           .tensors = 200,
           .idle_ms = 5000};

/* ---- Tensors that know their sum ---- */

typedef struct tensor {
    char name[24];
    float *values;
    size_t count;
    uint64_t filling; /* differs from one call to the next, so that a stale result is wrong */
    hvd_handle handle;
} tensor;

static tensor tensor_make(const char *name, size_t bytes)
{
    tensor made = {.count = bytes / sizeof(float)};
    snprintf(made.name, sizeof made.name, "%s", name);
    made.values = allocate(made.count, sizeof(float));
    return made;
}

/* Whole numbers under 256, to which odd ranks add one: their sum is exact in any order. */
static int pattern(const tensor *self, size_t index)
{
    return (int)((self->filling + index) * GOLDEN_RATIO >> 56);
}

static void fill(tensor *self)
{
    static uint64_t fillings;
    int odd = hvd_rank() % 2;
    self->filling = mix(++fillings);
    for (size_t i = 0; i < self->count; i++)
        self->values[i] = (float)(pattern(self, i) + odd);
}

static void check(const tensor *self)
{
    int ranks = hvd_size(), odd_ranks = ranks / 2;
    for (size_t i = 0; i < self->count; i++) {
        float sum = (float)(pattern(self, i) * ranks + odd_ranks);
        if (self->values[i] != sum)
            fail("wrong result: element %zu of '%s' is %.9g, not %.9g", i, self->name,
                 self->values[i], sum);
    }
}

static void submit(tensor *self, int priority)
{
    require(hvd_allreduce_async(
        self->values, self->values, self->count, HVD_FLOAT32, HVD_SUM,
        HVD_OPTIONS(.name = self->name, .codec = "none", .priority = priority), &self->handle));
}

/* Reads the clock, then waits for all ranks, so that no check takes a core from a timed call. */
static double stop_together(double start)
{
    double seconds = now() - start;
    MPI_Barrier(MPI_COMM_WORLD);
    return seconds;
}

/* ---- Ways to reduce them, each giving its seconds ---- */

static double time_async(tensor *self)
{
    fill(self);
    double start = start_together();
    submit(self, 0);
    require(hvd_wait(self->handle));
    double seconds = stop_together(start);
    check(self);
    return seconds;
}

static double time_blocking(tensor *self)
{
    fill(self);
    double start = start_together();
    require(hvd_allreduce(self->values, self->values, self->count, HVD_FLOAT32, HVD_SUM,
                          HVD_OPTIONS(.name = self->name, .codec = "none")));
    double seconds = stop_together(start);
    check(self);
    return seconds;
}

/* Each rank draws an order of its own, and a new one every time. */
static double time_shuffled(tensor *many, int count)
{
    static uint64_t draws;
    int *order = allocate((size_t)count, sizeof *order);
    for (int i = 0; i < count; i++) {
        fill(&many[i]);
        int other = (int)(mix(mix(++draws) + (uint64_t)hvd_rank()) % ((uint64_t)i + 1));
        order[i] = order[other];
        order[other] = i;
    }
    double start = start_together();
    for (int i = 0; i < count; i++)
        submit(&many[order[i]], 0);
    for (int i = 0; i < count; i++)
        require(hvd_wait(many[order[i]].handle));
    double seconds = stop_together(start);
    for (int i = 0; i < count; i++)
        check(&many[i]);
    free(order);
    return seconds;
}

/* Gives the urgent call's seconds, from the moment that it is due. */
static double time_behind(tensor *bulk, tensor *urgent, int priority, double head_start,
                          double *bulk_seconds)
{
    fill(bulk);
    fill(urgent);
    double start = start_together(), due = start + head_start;
    submit(bulk, 0);
    sleep_until(due);
    submit(urgent, priority);
    require(hvd_wait(urgent->handle));
    double seconds = now() - due;
    require(hvd_wait(bulk->handle));
    *bulk_seconds = stop_together(start);
    check(bulk);
    check(urgent);
    return seconds;
}

/* ---- Samples ---- */

typedef struct series {
    double *samples;
    int count, warmups;
} series;

static series series_make(int usual_count)
{
    int count = given.iterations ? given.iterations : usual_count;
    return (series){allocate((size_t)count, sizeof(double)), count, 1 + count / 10};
}

/* Warm-ups have negative numbers, and are overwritten. */
static double *sample(series *self, int iteration)
{
    return &self->samples[iteration < 0 ? 0 : iteration];
}

static void print_row(const char *name, double figure, const char *unit, const char *meaning)
{
    say("  %-18s %12.2f %-2s  %s\n", name, figure, unit, meaning);
}

/* Ends the series, and gives its median. */
static double report(series *self, const char *name, const char *meaning)
{
    double seconds = median_of_slowest(self->samples, self->count);
    free(self->samples);
    print_row(name, seconds * 1e6, "us", meaning);
    return seconds;
}

/* ---- The measures ---- */

static void measure_latency(void)
{
    tensor small = tensor_make("small", given.small_bytes);
    series async = series_make(1000), blocking = series_make(1000);
    say("# One named call of %zu bytes, %d times\n", given.small_bytes, async.count);
    for (int i = -async.warmups; i < async.count; i++)
        *sample(&async, i) = time_async(&small);
    for (int i = -blocking.warmups; i < blocking.count; i++)
        *sample(&blocking, i) = time_blocking(&small);
    report(&async, "latency.async", "submitted and waited for");
    report(&blocking, "latency.blocking", "by hvd_allreduce");
    free(small.values);
}

static void measure_fusion(void)
{
    tensor whole = tensor_make("whole", (size_t)given.tensors * given.tensor_bytes);
    tensor *many = allocate((size_t)given.tensors, sizeof *many);
    for (int i = 0; i < given.tensors; i++) {
        char name[sizeof many->name];
        snprintf(name, sizeof name, "tensor %d", i);
        many[i] = tensor_make(name, given.tensor_bytes);
    }
    series shuffled = series_make(50), async = series_make(50), blocking = series_make(50);
    say("# %d tensors of %zu bytes, %d times\n", given.tensors, given.tensor_bytes, async.count);
    for (int i = -async.warmups; i < async.count; i++) {
        *sample(&shuffled, i) = time_shuffled(many, given.tensors);
        *sample(&async, i) = time_async(&whole);
        *sample(&blocking, i) = time_blocking(&whole);
    }
    double apart = report(&shuffled, "fusion.many", "in a different order on each rank");
    double one = report(&async, "fusion.async", "one call of their total size");
    double other = report(&blocking, "fusion.blocking", "the same by hvd_allreduce");
    print_row("fusion.ratio", apart / (one < other ? one : other), "x",
              "the many over the faster single call");
    for (int i = 0; i < given.tensors; i++)
        free(many[i].values);
    free(many);
    free(whole.values);
}

static void measure_priority(void)
{
    tensor bulk = tensor_make("bulk", given.bulk_bytes);
    tensor urgent = tensor_make("urgent", given.urgent_bytes);
    series alone = series_make(3), high = series_make(3), equal = series_make(3);
    series bulk_alone = series_make(3), overtaken = series_make(3), followed = series_make(3);
    say("# %zu bytes, submitted a quarter of the way through %zu, %d times\n", given.urgent_bytes,
        given.bulk_bytes, alone.count);
    time_async(&urgent);
    for (int i = 0; i < alone.count; i++) {
        *sample(&alone, i) = time_async(&urgent);
        *sample(&bulk_alone, i) = time_async(&bulk);
        double head_start = over_ranks(*sample(&bulk_alone, i), MPI_MIN) / 4;
        *sample(&high, i) = time_behind(&bulk, &urgent, 1, head_start, sample(&overtaken, i));
        *sample(&equal, i) = time_behind(&bulk, &urgent, 0, head_start, sample(&followed, i));
    }
    report(&alone, "priority.alone", "the small call, on an idle link");
    report(&high, "priority.high", "behind the bulk, at a higher priority");
    report(&equal, "priority.equal", "behind the bulk, at the same");
    double undisturbed = report(&bulk_alone, "bulk.alone", "the large call, on an idle link");
    double disturbed = report(&overtaken, "bulk.high", "with the small one at a higher priority");
    report(&followed, "bulk.equal", "with the small one at the same");
    print_row("bulk.cost", 100 * (disturbed / undisturbed - 1), "%", "of being overtaken");
    free(bulk.values);
    free(urgent.values);
}

static void measure_idle(void)
{
    tensor small = tensor_make("idle", given.small_bytes);
    say("# Idle for %d ms, from the end of an asynchronous call\n", given.idle_ms);
    fill(&small);
    start_together();
    submit(&small, 0);
    require(hvd_wait(small.handle));
    double before = cpu_seconds();
    sleep_until(now() + given.idle_ms * 1e-3);
    double used = cpu_seconds() - before;
    check(&small);
    time_async(&small); /* what sleeps must also wake */
    print_row("idle.cpu", over_ranks(used, MPI_MAX) * 1e6, "us", "all threads of the process");
    free(small.values);
}

static void parse_floats(const flag *self, const char *text)
{
    parse_bytes(self, text);
    size_t bytes = *(size_t *)self->target;
    if (bytes == 0 || bytes % sizeof(float) != 0 || bytes > (size_t)1 << 40)
        fail("--%s takes a multiple of 4 bytes, from 4 to 1T, not '%s'", self->name, text);
}

int main(int argc, char **argv)
{
    const flag flags[] = {
        {0, "latency", NULL, "one small call", parse_switch, &given.latency, 0, 0},
        {0, "fusion", NULL, "many tensors against one", parse_switch, &given.fusion, 0, 0},
        {0, "priority", NULL, "a call behind a large one", parse_switch, &given.priority, 0, 0},
        {0, "idle", NULL, "CPU time with no call in flight", parse_switch, &given.idle, 0, 0},
        {0, "small-bytes", "SIZE", "of the small call (8)", parse_floats, &given.small_bytes, 0, 0},
        {0, "tensors", "N", "how many (200)", parse_int, &given.tensors, 1, MAX_TENSORS},
        {0, "tensor-bytes", "SIZE", "of each (16K)", parse_floats, &given.tensor_bytes, 0, 0},
        {0, "urgent-bytes", "SIZE", "of the call behind (64K)", parse_floats, &given.urgent_bytes,
         0, 0},
        {0, "bulk-bytes", "SIZE", "of the call ahead (256M)", parse_floats, &given.bulk_bytes, 0,
         0},
        {0, "idle-ms", "N", "how long to idle (5000)", parse_int, &given.idle_ms, 1, INT_MAX},
        {'n', "iters", "N", "timed iterations (latency 1000, fusion 50, priority 3)", parse_int,
         &given.iterations, 1, MAX_ITERATIONS},
        thread_level_flag(),
        {0},
    };
    parse_flags(argc, argv,
                "Times asynchronous calls: the measures named, or all four. Start it with mpirun.",
                flags);
    bool all = !(given.latency || given.fusion || given.priority || given.idle);
    job_start();
    say("# Times are the largest over ranks, then the median over iterations\n");
    if (all || given.latency)
        measure_latency();
    if (all || given.fusion)
        measure_fusion();
    if (all || given.priority)
        measure_priority();
    if (all || given.idle)
        measure_idle();
    job_stop();
    return EXIT_SUCCESS;
}
