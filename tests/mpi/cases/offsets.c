/* The q codecs on data that is far from zero, as a simulation's is. It needs two ranks or more. */
#include "tests/mpi/trial.h"

#include <math.h>
#include <stdlib.h>

enum { COUNT = 50 * HVD_BLOCK };

/* Within 5% of the parameter. */
static long double near_a_level(const trial *t, int rank, size_t index)
{
    return t->parameter * (0.95L + 0.1L * (long double)(mix((uint64_t)rank, index) % 1000) / 1000);
}

static long double with_zeros(const trial *t, int rank, size_t index)
{
    return mix(99, index) % HVD_BLOCK < index / HVD_BLOCK * 2 ? 0 : near_a_level(t, rank, index);
}

/* Every element of the average must be within this share of the true one. */
static void check_within(double share, const char *codec, trial t)
{
    check_context("%s, %s, around %Lg", codec, types[t.type].name, t.parameter);
    size_t bytes = COUNT * types[t.type].size;
    void *values = host_alloc(bytes), *buffer = memory_alloc(bytes);
    for (size_t i = 0; i < COUNT; i++)
        value_store(t.type, values, i, t.data(&t, world.rank, i));
    memory_upload(buffer, values, bytes);
    CHECK_OK(hvd_allreduce(buffer, buffer, COUNT, t.type, HVD_AVERAGE,
                           HVD_OPTIONS(.codec = codec, .name = t.options.name)));
    CHECK(library_stats().encodings > 0);
    memory_download(values, buffer, bytes);
    for (size_t i = 0; i < COUNT; i++) {
        long double mean = 0, got = value_load(t.type, values, i);
        for (int rank = 0; rank < world.size; rank++)
            mean += t.data(&t, rank, i) / world.size;
        CHECK_THAT(fabsl(got - mean) <= share * fabsl(mean), "%Lg at %zu, not %Lg", got, i, mean);
    }
    memory_free(buffer);
    free(values);
    CHECK_OK(hvd_state_drop(NULL));
}

CASE(offsets, constant_data_comes_back_within_a_thousandth)
{
    static const char *const codecs[] = {"q1", "q2", "q4", "q8", "q-trellis:1", "q-trellis:4"};
    static const long double levels[] = {1, -0.7L, 3e-35L, 2e30L};
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < LENGTH(codecs) * LENGTH(levels); i++)
        check_within(0.001, codecs[i / LENGTH(levels)],
                     (trial){.type = i % 3 ? HVD_FLOAT32 : HVD_FLOAT64,
                             .data = constant,
                             .parameter = levels[i % LENGTH(levels)],
                             .options.name = i % 5 ? NULL : "level"});
}

CASE(offsets, the_error_follows_the_spread_and_not_the_level)
{
    static const char *const codecs[] = {"q4", "q-trellis:4"};
    start("HVD_SELECTIVE=0");
    for (size_t i = 0; i < LENGTH(codecs) * FLOAT_TYPES; i++) {
        trial t = {.type = i % FLOAT_TYPES, .data = near_a_level, .parameter = i % 3 ? 2e4 : -2e4};
        check_within(0.05, codecs[i / FLOAT_TYPES], t);
        t.data = with_zeros;
        check_within(0.05, codecs[i / FLOAT_TYPES], t);
    }
}
