/* What must not change a bit of the result: the run, timing, transfer sizes, the lane set and the
 * caller's floating-point mode. Two ranks or more. */
#include "tests/mpi/trial.h"

#include <fenv.h>
#include <float.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

enum { DRAWS = 14 };

typedef hvd_status call_function(const trial *t, void *input, void *output);

/* Denormal in part, so that flushing would show. */
static long double partly_tiny(const trial *t, int rank, size_t index)
{
    long double value = typical(t, rank, index);
    return index / 1000 % 4 == 1 ? value * types[t->type].tiniest * 5000 : value;
}

/* Floats only: integer results leave no room for difference, and are compared elsewhere. */
static trial drawn(uint64_t seed)
{
    static const char *const codecs[] = {"none", "q4", "bf16", "none", "q2.5", "fp16", "q8"};
    size_t most = seed % 2 ? 5000 : 5000 + scaled(200000);
    return (trial){.count = 1 + mix(seed, 0) % most,
                   .type = mix(seed, 1) % FLOAT_TYPES,
                   .op = mix(seed, 2) % 2 ? HVD_SUM : HVD_AVERAGE,
                   .options = {.codec = codecs[seed % LENGTH(codecs)],
                               .algorithm = HVD_ALGORITHM_AUTO + seed / 2 % 4,
                               .name = mix(seed, 3) % 2 ? "layer" : NULL,
                               .prescale = mix(seed, 4) % 2 ? 0.3 : 0},
                   .in_place = mix(seed, 5) % 2,
                   .data = partly_tiny,
                   .seed = seed};
}

/* Starts afresh, since a lossy call's random signs follow from its number. */
static void run_draws(const char *settings, call_function *call, uint64_t *digests)
{
    start("HVD_SELECTIVE=0 %s", settings);
    for (uint64_t i = 0; i < DRAWS; i++) {
        trial t = drawn(i);
        t.call = call;
        uint64_t digest = trial_run(t).digest;
        CHECK_THAT(!digests[i] || digests[i] == digest, "the result differs from the first run's");
        digests[i] = digests[i] ? digests[i] : digest;
    }
}

/* Returns a digest of all the results. */
static uint64_t check_same_results(const char *settings, call_function *call)
{
    static uint64_t first[DRAWS];
    if (!first[0])
        run_draws("", NULL, first);
    run_draws(settings, call, first);
    uint64_t all = 0;
    for (int i = 0; i < DRAWS; i++)
        all = mix(all, first[i]);
    return all;
}

static hvd_status call_late(const trial *t, void *input, void *output)
{
    pause_for((double)(mix(t->seed, (uint64_t)world.rank) % 4) * 1e-3);
    return trial_call(t, input, output);
}

/* The note lets launches be compared with each other. */
CASE(repeat, whoever_comes_first)
{
    case_note("digest %016llx", (unsigned long long)check_same_results("", call_late));
}

CASE(repeat, any_fragment_size_and_depth)
{
    check_same_results("HVD_FRAGMENT=1K HVD_DEPTH=2", NULL);
    check_same_results("HVD_FRAGMENT=5000 HVD_DEPTH=16", NULL);
    check_same_results("HVD_FRAGMENT=32K HVD_DEPTH=1", NULL);
    check_same_results("HVD_FRAGMENT=128K HVD_DEPTH=3", NULL);
    check_same_results("HVD_FRAGMENT=512K", NULL);
}

/* Unset, it is the best that the CPU has. */
CASE(repeat, any_lane_set_on_any_rank)
{
    check_same_results("HVD_SIMD=scalar", NULL);
    check_same_results(world.rank % 2 ? "HVD_SIMD=scalar" : "", NULL);
}

static void flush_denormals(void)
{
#if defined __x86_64__
    _mm_setcsr(_mm_getcsr() | 0x8040);
#elif defined __aarch64__
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"(control | 1 << 24));
#endif
}

/* Found by arithmetic, since fegetround need not read the unit that does the arithmetic. */
static int observed_mode(void)
{
    volatile float one = 1, least = FLT_MIN, above = one + 0x1p-30F, half = least / 2;
    return (above > one) | (half == 0) << 1;
}

static hvd_status call_in_odd_mode(const trial *t, void *input, void *output)
{
    fenv_t normal;
    fegetenv(&normal);
    if (world.rank % 2 == 0) {
        fesetround(FE_UPWARD);
        flush_denormals();
    }
    int before = observed_mode();
    hvd_status status = trial_call(t, input, output);
    int after = observed_mode();
    fesetenv(&normal);
    CHECK((before != 0) == (world.rank % 2 == 0));
    CHECK_THAT(after == before, "the floating-point mode changed from %d to %d", before, after);
    return status;
}

CASE(repeat, any_floating_point_mode_and_it_is_kept)
{
    check_same_results("", call_in_odd_mode);
}

CASE(repeat, yet_each_lossy_call_draws_new_signs)
{
    start("HVD_SELECTIVE=0");
    trial t = {.count = 8 * HVD_BLOCK, .options.codec = "q4"};
    for (int named = 0; named < 2; named++) {
        t.options.name = named ? "layer" : NULL;
        uint64_t first = trial_run(t).digest;
        CHECK(trial_run(t).digest != first);
    }
}
