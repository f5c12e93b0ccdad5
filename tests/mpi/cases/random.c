/* Seeded random jobs and calls, each checked as a trial is. TEST_SEED and TEST_JOBS choose the
 * jobs; a failure names the seed that repeats it, on as many ranks, with TEST_JOBS=1. */
#include "tests/mpi/trial.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_JOBS = 30, CALLS_IN_A_JOB = 20 };

static uint64_t draws;

static uint64_t below(uint64_t bound)
{
    return (draws = mix(draws, 0)) % bound;
}

#define ONE_OF(array) (array)[below(LENGTH(array))]

/* ---- Data ---------------------------------------------------------------------------------- */

typedef enum character {
    TYPICAL,
    DENORMAL,
    NEAR_THE_LARGEST,
    ONE_OUTLIER,
    CONSTANT_BLOCKS,
    MOSTLY_ZEROS,
    PATCHWORK, /* each block is one of those above */
    OVERFLOWING,
    CHARACTERS
} character;

static long double hostile(const trial *t, int rank, size_t index)
{
    const type_facts *type = &types[t->type];
    uint64_t of_block = mix(t->seed, index / HVD_BLOCK);
    long double usual = typical(t, rank, index);
    switch (t->parameter == PATCHWORK ? of_block % PATCHWORK : (uint64_t)t->parameter) {
    case DENORMAL: return usual * 200 * type->tiniest;
    case NEAR_THE_LARGEST: /* no partial sum overflows, in any order */
        return copysignl(0.99L - fabsl(usual) / 4, usual) * type->largest / world.size;
    case OVERFLOWING: /* of one sign on all ranks, so that the order decides nothing */
        return copysignl(0.99L - fabsl(usual) / 4, typical(t, 0, index)) * type->largest;
    case ONE_OUTLIER: return index == t->seed % t->count && rank == 0 ? type->largest / 2 : usual;
    case CONSTANT_BLOCKS: return typical(t, rank, index / HVD_BLOCK * HVD_BLOCK);
    case MOSTLY_ZEROS: return of_block % 2 || mix(of_block, index) % 8 ? 0 : usual;
    default: return usual;
    }
}

/* ---- Calls --------------------------------------------------------------------------------- */

/* Around the sizes at which something changes: a block, a group, a slice for each rank. */
static size_t draw_count(void)
{
    static const size_t units[] = {1, HVD_BLOCK, HVD_BLOCK, 1000, 4096, 480 * HVD_BLOCK};
    size_t unit = ONE_OF(units);
    size_t count = unit * (1 + below(unit > 4096 ? 3 : 12));
    return below(2) ? count : count + below(unit + HVD_BLOCK) - 1;
}

static trial draw_trial(void)
{
    trial t = {.options.name = "random", .data = typical};
    t.count = draw_count();
    t.seed = below(UINT64_MAX);
    t.type = (hvd_type)below(below(4) ? FLOAT_TYPES : TYPES);
    t.op = (hvd_op)below(below(6) ? HVD_AVERAGE + 1 : OPS);
    t.op = t.type == HVD_BOOL && t.op == HVD_AVERAGE ? HVD_SUM : t.op;
    t.in_place = below(2);
    t.offset = below(2) * below(64);
    t.offset -= memory_is_device ? t.offset % types[t.type].size : 0;
    t.options.algorithm = (hvd_algorithm)below(ALGORITHMS);
    t.options.codec = ONE_OF(sample_codecs);
    if (is_float(t.type) && t.op != HVD_PRODUCT && t.count > 0) {
        t.data = hostile;
        t.parameter = (long double)below(CHARACTERS);
        t.options.prescale = below(5) ? 0 : 0.5;
        t.options.postscale = below(5) ? 0 : -0.3;
    }
    /* An exact sum that has overflowed is infinite, whatever it is then divided by. */
    if (t.parameter == OVERFLOWING) {
        t.op = t.op == HVD_AVERAGE ? HVD_SUM : t.op;
        t.options.postscale = 0;
    }
    t.keeps_zeros = !strstr(t.options.codec, "powersgd");
    /* The q codecs state as much for blocks of a few values. */
    if (t.options.codec[0] == 'q' && t.parameter != TYPICAL)
        t.limit_times = 2.5;
    return t;
}

static double largest_input(const trial *t)
{
    long double largest = 0;
    for (int rank = 0; rank < world.size; rank++)
        for (size_t i = 0; i < t->count; i++)
            largest = fmaxl(largest, fabsl(t->data(t, rank, i)));
    return (double)largest;
}

/* A codec that states no limit promises that an exact call brings out the rest of the sum, unless
 * a result saturates. So the values are float32's at their most hostile, and travel as float64. */
static void check_nothing_is_lost(trial t)
{
    double *sum = host_alloc(t.count * sizeof *sum), *part = host_alloc(t.count * sizeof *part);
    void *buffer = memory_alloc(t.count * sizeof *sum);
    char codec[HVD_CODEC_NAME_SIZE];
    snprintf(codec, sizeof codec, "%s,feedback=1", t.options.codec);
    t.type = HVD_FLOAT32;
    for (int flushes = 0; flushes < 2; flushes++) {
        for (size_t i = 0; i < t.count; i++)
            part[i] = flushes ? 0 : (double)t.data(&t, world.rank, i);
        memory_upload(buffer, part, t.count * sizeof *part);
        CHECK_OK(
            hvd_allreduce(buffer, buffer, t.count, HVD_FLOAT64, HVD_SUM,
                          HVD_OPTIONS(.codec = flushes ? "none" : codec, .name = t.options.name,
                                      .algorithm = t.options.algorithm)));
        memory_download(flushes ? part : sum, buffer, t.count * sizeof *sum);
    }
    /* Some of these codecs work in float32. */
    long double rounding = 1e-6L * world.size * largest_input(&t);
    for (size_t i = 0; i < t.count; i++) {
        long double lost = -(long double)sum[i] - part[i];
        for (int rank = 0; rank < world.size; rank++)
            lost += (double)t.data(&t, rank, i);
        CHECK_THAT(fabsl(lost) <= rounding, "%Lg of element %zu is lost", lost, i);
    }
    CHECK_OK(hvd_state_drop(NULL));
    memory_free(buffer);
    free(sum);
    free(part);
}

static void run_call(void)
{
    trial t = draw_trial();
    outcome o = trial_run(t);
    CHECK_OK(hvd_state_drop(NULL));
    hvd_codec_info info = library_describe(o.stats.codec, t.count);
    if (isinf(info.limit) && info.momentum == 0) {
        check_nothing_is_lost(t);
        /* The rounding of one huge value would hide the loss of all ordinary ones. */
        t.data = typical;
        check_nothing_is_lost(t);
    }
}

/* ---- Jobs ---------------------------------------------------------------------------------- */

/* Ranks may differ in it, and must still agree on every byte. */
static const char *draw_simd(void)
{
    static const char *const sets[] = {"scalar", "scalar", "avx2", "avx512", "neon"};
    const char *simd = sets[mix(below(UINT64_MAX), (uint64_t)world.rank) % LENGTH(sets)];
    _Alignas(16) float values[HVD_BLOCK] = {0}, encoded[HVD_BLOCK];
    hvd_coding coding = {sizeof coding, "bf16", HVD_BLOCK, .simd = simd};
    return hvd_encode(&coding, values, encoded) == HVD_OK ? simd : "auto";
}

static void start_job(uint64_t seed)
{
    static const char *const choosing[] = {"HVD_SELECTIVE=0", "HVD_SELECTIVE=0", "HVD_THRESHOLD=0",
                                           "HVD_LINK=100mbit"};
    static const char *const fragments[] = {"auto", "auto", "1K", "20K", "512K"};
    static const char *const depths[] = {"auto", "auto", "1", "3"};
    char settings[512],
        *end = settings + sprintf(settings, "FROM_SEED=%" PRIu64 " HVD_NODE_MAP=", seed);
    uint64_t nodes = 1 + below(2 * (uint64_t)world.size);
    for (int rank = 0; rank < world.size; rank++)
        end += sprintf(end, "%s%d", rank ? "," : "", (int)below(nodes));
    end += sprintf(end, " %s", ONE_OF(choosing));
    end += sprintf(end, " HVD_FRAGMENT=%s", ONE_OF(fragments));
    end += sprintf(end, " HVD_DEPTH=%s", ONE_OF(depths));
    end += sprintf(end, " HVD_THREADS=%d", 1 + (int)below(2));
    sprintf(end, " HVD_SIMD=%s", draw_simd());
    CHECK_OK(try_start_on(world.comm, settings));
}

static uint64_t number_in(const char *variable, uint64_t otherwise)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

/* The ranks split in two at random, which gives jobs of every size. */
CASE(random, calls_keep_their_promises)
{
    int everyone = world.size, rank = world.rank;
    uint64_t first = number_in("TEST_SEED", 1);
    for (uint64_t seed = first; seed < first + number_in("TEST_JOBS", USUAL_JOBS); seed++) {
        draws = seed;
        bool in_front = rank <= (int)below((uint64_t)everyone);
        draws = mix(draws, in_front);
        MPI_Comm part;
        MPI_Comm_split(MPI_COMM_WORLD, in_front, rank, &part);
        world_use(part);
        start_job(seed);
        for (int call = 0; call < CALLS_IN_A_JOB; call++)
            run_call();
        stop();
        world_use(MPI_COMM_WORLD);
        MPI_Comm_free(&part);
        world_barrier();
    }
}
