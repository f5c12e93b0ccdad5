/* Broadcast, allgather, reduce-scatter, alltoall and Adasum. */
#include "tests/mpi/trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum kind { BROADCAST, ALLGATHER, REDUCESCATTER, ALLTOALL, KINDS } kind;

enum { WIDTH = 3, POISON = 0x5a, GUARD = 64 };

/* Small integers, whose sums are exact in every type. */
static long double datum(int rank, size_t index)
{
    return mix((uint64_t)rank, index) % 16;
}

static void *filled(hvd_type type, size_t count, int rank)
{
    size_t bytes = count * types[type].size + GUARD;
    void *host = memset(host_alloc(bytes), POISON, bytes), *buffer = memory_alloc(bytes);
    for (size_t i = 0; rank >= 0 && i < count; i++)
        value_store(type, host, i, datum(rank, i));
    memory_upload(buffer, host, bytes);
    free(host);
    return buffer;
}

/* Frees the buffer, and returns its digest. `limit` is on the relative squared error. */
static uint64_t judge(void *buffer, hvd_type type, const double *right, size_t count, double limit)
{
    size_t bytes = count * types[type].size;
    unsigned char *host = host_alloc(bytes + GUARD);
    memory_download(host, buffer, bytes + GUARD);
    double error = 0, energy = 0;
    for (size_t i = 0; i < count; i++) {
        error += pow((double)value_load(type, host, i) - right[i], 2);
        energy += right[i] * right[i];
    }
    CHECK_THAT(error <= limit * energy, "squared error %g of %g", error, energy);
    uint64_t digest = 0;
    for (size_t i = 0; i < bytes + GUARD; i++) {
        digest = mix(digest, host[i]);
        CHECK(i < bytes || host[i] == POISON);
    }
    free(host);
    memory_free(buffer);
    return digest;
}

static void check_alike(uint64_t digest)
{
    uint64_t all[MAX_RANKS];
    world_gather(&digest, all, sizeof digest);
    CHECK(digest == all[0]);
}

/* Uneven, and sometimes none. */
static size_t rows_between(int from, int to, size_t rows)
{
    return (size_t)((from + 2 * to + 1) % 3) * rows / 2;
}

/* Among the first `size` ranks. Returns the length of the right result. */
static size_t foresee(kind k, size_t rows, int size, double *right)
{
    size_t n = 0, own = (size_t)world.rank, longer = rows % (size_t)size;
    size_t first = own * (rows / (size_t)size) + (own < longer ? own : longer);
    for (; k == BROADCAST && n < rows * WIDTH; n++)
        right[n] = (double)datum(size - 1, n);
    for (; k == REDUCESCATTER && n < (rows / (size_t)size + (own < longer)) * WIDTH; n++) {
        right[n] = 0;
        for (int from = 0; from < size; from++)
            right[n] += (double)datum(from, first * WIDTH + n);
    }
    for (int from = 0; (k == ALLGATHER || k == ALLTOALL) && from < size; from++) {
        int to = k == ALLTOALL ? world.rank : 0;
        size_t skipped = 0;
        for (int before = 0; before < to; before++)
            skipped += rows_between(from, before, rows);
        for (size_t i = 0; i < rows_between(from, to, rows) * WIDTH; i++)
            right[n++] = (double)datum(from, skipped * WIDTH + i);
    }
    return n;
}

static void try_one(kind k, hvd_type type, size_t rows, bool waits, hvd_options options)
{
    check_context("kind %d, %s, %zu rows, codec %s", k, types[type].name, rows,
                  options.codec ? options.codec : "none");
    int size = hvd_process_set_size(options.process_set);
    double *right = host_alloc((rows * WIDTH * (size_t)size + 1) * sizeof *right);
    size_t length = foresee(k, rows, size, right), splits[MAX_RANKS], got[MAX_RANKS];
    size_t shape[] = {k == ALLTOALL    ? 0
                      : k == ALLGATHER ? rows_between(world.rank, 0, rows)
                                       : rows,
                      WIDTH};
    for (int to = 0; k == ALLTOALL && to < size; to++)
        shape[0] += splits[to] = rows_between(world.rank, to, rows);
    options.shape = shape;
    options.dimensions = 2;
    size_t n = shape[0] * WIDTH;
    void *in = filled(type, n, world.rank), *out = filled(type, length, -1);
    hvd_room room = {.data = out, .capacity = length, .rows = got};
    const hvd_options *o = &options;
    hvd_handle h = 0;
    if (waits)
        CHECK_OK(k == BROADCAST   ? hvd_broadcast_async(in, out, n, type, size - 1, o, &h)
                 : k == ALLGATHER ? hvd_allgather_async(in, n, type, &room, o, &h)
                 : k == ALLTOALL  ? hvd_alltoall_async(in, n, type, splits, &room, o, &h)
                                  : hvd_reducescatter_async(in, out, n, type, HVD_SUM, o, &h));
    CHECK_OK(waits            ? hvd_wait(h)
             : k == BROADCAST ? hvd_broadcast(in, out, n, type, size - 1, o)
             : k == ALLGATHER ? hvd_allgather(in, n, type, &room, o)
             : k == ALLTOALL  ? hvd_alltoall(in, n, type, splits, &room, o)
                              : hvd_reducescatter(in, out, n, type, HVD_SUM, o));
    for (int from = 0; (k == ALLGATHER || k == ALLTOALL) && from < size; from++)
        CHECK(got[from] == rows_between(from, k == ALLTOALL ? world.rank : 0, rows));
    double limit = 0;
    if (options.codec && strcmp(options.codec, "lossless") != 0)
        limit = 1e-3;
    uint64_t digest = judge(out, type, right, length, limit);
    if (size == world.size && k <= ALLGATHER)
        check_alike(digest);
    memory_free(in);
    free(right);
}

CASE(collectives, exact)
{
    start("HVD_FRAGMENT=4K");
    const hvd_type some[] = {HVD_FLOAT32, HVD_BFLOAT16, HVD_UINT8, HVD_INT64};
    const size_t rows[] = {0, 1, 50, scaled(30000) + 1};
    for (kind k = 0; k < KINDS; k++)
        for (size_t i = 0; i < LENGTH(some) * LENGTH(rows); i++)
            try_one(k, some[i / 4], rows[i % 4], i % 3 == 0,
                    *HVD_OPTIONS(.algorithm = i % 8 < 4 ? HVD_ALGORITHM_RING : HVD_ALGORITHM_TREE));
}

CASE(collectives, coded)
{
    start("HVD_SELECTIVE=0");
    const char *codecs[] = {"q8", "bf16", "lossless", "abs:0.01", "rel:0.001", "rel:1e-9", "fp32"};
    for (kind k = 0; k < KINDS; k++) {
        for (size_t i = 0; i < LENGTH(codecs); i++) {
            try_one(k, i % 3 ? HVD_FLOAT32 : HVD_FLOAT64, scaled(30000) + 2001, i % 2,
                    *HVD_OPTIONS(.codec = codecs[i], .name = "coded"));
            CHECK((library_stats().bypassed == NULL) == (world.size > 1));
        }
    }
}

/* Only one rank sees the longest share, which ends just past a fragment or fills no block. */
CASE(collectives, coded_alltoall_with_one_share)
{
    start("HVD_SELECTIVE=0 HVD_FRAGMENT=4K HVD_TIMEOUT=20");
    const size_t counts[] = {HVD_BLOCK - 1, 65536 + 1};
    for (size_t c = 0; c < LENGTH(counts); c++) {
        size_t splits[MAX_RANKS] = {world_is_last() ? counts[c] : 0};
        size_t length = world.rank == 0 ? counts[c] : 0;
        double *right = host_alloc(counts[c] * sizeof *right);
        for (size_t i = 0; i < length; i++)
            right[i] = (double)datum(world.size - 1, i);
        void *in = filled(HVD_FLOAT32, splits[0], world.rank);
        hvd_room room = {.data = filled(HVD_FLOAT32, length, -1), .capacity = length};
        CHECK_OK(
            hvd_alltoall(in, splits[0], HVD_FLOAT32, splits, &room, HVD_OPTIONS(.codec = "bf16")));
        CHECK_TEXT(library_stats().codec, world.size > 1 ? "bf16" : "none");
        judge(room.data, HVD_FLOAT32, right, length, 0);
        memory_free(in);
        free(right);
    }
}

static double reduced(hvd_op op, hvd_type type, size_t index, const hvd_options *options)
{
    double result = 0;
    for (int from = 0; from < world.size; from++) {
        double x = (double)datum(from, index) * options->prescale;
        result = from == 0       ? x
                 : op == HVD_MIN ? fmin(result, x)
                 : op == HVD_MAX ? fmax(result, x)
                                 : result + x;
    }
    result = result / (op == HVD_AVERAGE ? world.size : 1) * options->postscale;
    return type == HVD_INT32 ? trunc(result) : result;
}

CASE(collectives, reducescatter_ops_and_scales)
{
    start("HVD_SELECTIVE=0 HVD_FRAGMENT=4K");
    const struct {
        hvd_type type;
        const char *codec;
        double prescale, postscale, limit;
    } ways[] = {{HVD_INT32, "none", 1, 1, 0},           {HVD_FLOAT32, "none", 1, 1, 1e-13},
                {HVD_FLOAT64, "none", -0.5, 3, 1e-28},  {HVD_FLOAT16, "none", 0.25, -2, 1e-6},
                {HVD_FLOAT32, "q8", -0.5, 3, 1e-3},     {HVD_BFLOAT16, "q8", 2, 0.25, 1e-3},
                {HVD_FLOAT32, "lossless", 2, 3, 1e-13}, {HVD_FLOAT32, "abs:0.01", 0.3, 3, 1e-3}};
    const hvd_op ops[] = {HVD_SUM, HVD_AVERAGE, HVD_MIN, HVD_MAX};
    size_t share = scaled(9000) + 1001, count = share * (size_t)world.size;
    size_t first = share * (size_t)world.rank;
    double *right = host_alloc(share * sizeof *right);
    for (size_t i = 0; i < LENGTH(ways) * LENGTH(ops); i++) {
        size_t w = i / LENGTH(ops);
        hvd_type type = ways[w].type;
        hvd_op op = ops[i % LENGTH(ops)];
        check_context("%s, op %d, codec %s", types[type].name, op, ways[w].codec);
        const hvd_options *options =
            HVD_OPTIONS(.codec = ways[w].codec, .prescale = ways[w].prescale,
                        .postscale = ways[w].postscale);
        for (size_t at = 0; at < share; at++)
            right[at] = reduced(op, type, first + at, options);
        void *in = filled(type, count, world.rank), *out = filled(type, share, -1);
        CHECK_OK(hvd_reducescatter(in, out, count, type, op, options));
        judge(out, type, right, share, ways[w].limit);
        memory_free(in);
    }
    free(right);
}

CASE(collectives, only_reducescatter_heeds_the_default_codec)
{
    start("HVD_SELECTIVE=0 HVD_CODEC=bf16");
    for (kind k = 0; k < KINDS; k++) {
        try_one(k, HVD_FLOAT32, 3000, false, *HVD_OPTIONS());
        CHECK_TEXT(library_stats().codec, k == REDUCESCATTER && world.size > 1 ? "bf16" : "none");
    }
}

CASE(collectives, on_a_process_set)
{
    START();
    int members[MAX_RANKS], count = world.size / 2 + 1;
    for (int i = 0; i < count; i++)
        members[i] = i;
    hvd_process_set set = 0;
    CHECK_OK(hvd_add_process_set(members, count, &set));
    for (kind k = 0; k < KINDS && world.rank < count; k++)
        try_one(k, HVD_INT32, 1001, k % 2, *HVD_OPTIONS(.process_set = set));
    CHECK_OK(hvd_remove_process_set(set));
}

static void *hand_over(size_t count, void *buffer)
{
    return count == (size_t)world.size ? buffer : NULL;
}

CASE(collectives, errors_reach_all_and_touch_nothing)
{
    START();
    size_t size = (size_t)world.size, splits[MAX_RANKS] = {2};
    void *in = filled(HVD_INT8, 1, world.rank), *out = filled(HVD_INT8, 0, -1);
    hvd_room room = {.data = out, .capacity = size - world_is_last()};
#define FAILS(call, status, text) \
    (CHECK_STATUS(call, status), CHECK_CONTAINS(hvd_last_error(), text))
    FAILS(hvd_allgather(in, 1, HVD_INT8, &room, NULL), HVD_ERR_ARGUMENT, "too small");
    FAILS(hvd_alltoall(in, 1, HVD_INT8, splits, &room, NULL), HVD_ERR_ARGUMENT, "splits");
    FAILS(hvd_broadcast(in, out, 1, HVD_INT8, world.size, NULL), HVD_ERR_ARGUMENT, "root");
    FAILS(hvd_allreduce(in, out, 1, HVD_INT8, HVD_ADASUM, NULL), HVD_ERR_ARGUMENT, "floats");
    FAILS(hvd_broadcast(in, out, 1, HVD_INT8, 0, HVD_OPTIONS(.codec = "q4,feedback=1")),
          HVD_ERR_ARGUMENT, "keeps state");
    if (world.size > 1)
        FAILS(hvd_broadcast(in, out, 1, HVD_INT8, world.rank, NULL), HVD_ERR_MISMATCH, "root");
    room = (hvd_room){.allocate = hand_over, .argument = world_is_last() ? NULL : out};
    FAILS(hvd_allgather(in, 1, HVD_INT8, &room, NULL), HVD_ERR_MEMORY, "allocator");
    judge(out, HVD_INT8, NULL, 0, 0);

    double right[MAX_RANKS];
    for (int rank = 0; rank < world.size; rank++)
        right[rank] = (double)datum(rank, 0);
    room.argument = filled(HVD_INT8, size, -1);
    CHECK_OK(hvd_allgather(in, 1, HVD_INT8, &room, NULL));
    judge(room.argument, HVD_INT8, right, size, 0);
    memory_free(in);
}

/* Of `size` ranks' data, from rank `lowest` on. Free it. */
static double *adasum_by_definition(size_t count, int lowest, size_t size)
{
    double *vectors = host_alloc((count * size + 1) * sizeof *vectors);
    for (size_t at = 0; at < count * size; at++)
        vectors[at] = (double)datum(lowest + (int)(at / count), at % count);
    for (size_t reach = 1; reach < size; reach *= 2) {
        for (size_t first = 0; first + reach < size; first += 2 * reach) {
            double *a = vectors + first * count, *b = a + reach * count, ab = 0, aa = 0, bb = 0;
            for (size_t i = 0; i < count; i++)
                ab += a[i] * b[i], aa += a[i] * a[i], bb += b[i] * b[i];
            for (size_t i = 0; i < count; i++)
                a[i] = a[i] * (aa ? 1 - ab / aa / 2 : 1) + b[i] * (bb ? 1 - ab / bb / 2 : 1);
        }
    }
    return vectors;
}

CASE(collectives, adasum)
{
    START();
    const size_t counts[] = {0, 2, 1001, scaled(250000)};
    const double limits[FLOAT_TYPES] = {1e-13, 1e-22, 1e-6, 1e-4};
    for (size_t i = 0; i < FLOAT_TYPES * LENGTH(counts); i++) {
        hvd_type type = (hvd_type)(i / LENGTH(counts));
        size_t count = counts[i % LENGTH(counts)];
        check_context("%zu of %s", count, types[type].name);
        double *right = adasum_by_definition(count, 0, (size_t)world.size);
        void *buffer = filled(type, count, world.rank);
        CHECK_OK(hvd_allreduce(buffer, buffer, count, type, HVD_ADASUM, NULL));
        check_alike(judge(buffer, type, right, count, limits[type]));
        free(right);
    }
}

/* Odd calls are on a set without rank 0. Each rank starts from another call. */
CASE(collectives, adasum_asynchronously_and_on_a_set)
{
    start("HVD_FRAGMENT=4K");
    enum { CALLS = 6 };
    const char *names[CALLS] = {"a", "a", "b", "b", "c", "c"};
    const size_t counts[CALLS] = {1, 2, 1001, 777, scaled(50000), scaled(40000)};
    int lowest[] = {0, world.size > 1}, members[MAX_RANKS];
    for (int rank = 0; rank < world.size; rank++)
        members[rank] = rank;
    hvd_process_set sets[2] = {0};
    CHECK_OK(hvd_add_process_set(members + lowest[1], world.size - lowest[1], &sets[1]));
    void *in[CALLS], *out[CALLS];
    hvd_handle handles[CALLS] = {0};
    for (int turn = 0; turn < CALLS; turn++) {
        int i = (turn + world.rank) % CALLS;
        if (world.rank < lowest[i % 2])
            continue;
        in[i] = filled(HVD_FLOAT32, counts[i], world.rank);
        out[i] = filled(HVD_FLOAT32, counts[i], -1);
        const hvd_options *options = HVD_OPTIONS(.name = names[i], .process_set = sets[i % 2],
                                                 .priority = i, .prescale = 4, .postscale = 0.25);
        CHECK_OK(hvd_allreduce_async(in[i], out[i], counts[i], HVD_FLOAT32, HVD_ADASUM, options,
                                     &handles[i]));
    }
    for (int i = 0; i < CALLS; i++) {
        if (!handles[i])
            continue;
        check_context("call %d", i);
        size_t size = (size_t)(world.size - lowest[i % 2]);
        double *right = adasum_by_definition(counts[i], lowest[i % 2], size);
        CHECK_OK(hvd_wait(handles[i]));
        judge(out[i], HVD_FLOAT32, right, counts[i], 1e-13);
        memory_free(in[i]);
        free(right);
    }
    CHECK_OK(hvd_remove_process_set(sets[1]));
}

/* Rank 0 has `first` and the last rank `last`, as their only value, and the others zero. */
static double adasum_of(double first, double last)
{
    double x = world.rank == 0 ? first : world_is_last() ? last : 0;
    void *buffer = memory_alloc(sizeof x);
    memory_upload(buffer, &x, sizeof x);
    CHECK_OK(hvd_allreduce(buffer, buffer, 1, HVD_FLOAT64, HVD_ADASUM, NULL));
    memory_download(&x, buffer, sizeof x);
    memory_free(buffer);
    return x;
}

CASE(collectives, adasum_at_the_extremes)
{
    START();
    CHECK(adasum_of(0, 0) == 0);
    CHECK(adasum_of(3, 0) == 3);
    CHECK(adasum_of(3, 3) == 3);
    if (world.size == 1)
        return;
    CHECK(isnan(adasum_of(INFINITY, 0)));
    CHECK(isnan(adasum_of(0, NAN)));
}

/* Of parallel values a and b it is their mean, however far apart or out they lie. */
CASE(collectives, adasum_over_the_whole_range)
{
    static const double sizes[] = {0x1p-1060, 1e-300, 1e-200, 1e-163, 1e-91,  1,
                                   1e91,      1e155,  1e200,  1e300,  1.7e308};
    START();
    for (size_t i = 0; world.size > 1 && i < LENGTH(sizes) * LENGTH(sizes); i++) {
        double a = sizes[i / LENGTH(sizes)], b = sizes[i % LENGTH(sizes)], got = adasum_of(a, b);
        CHECK_THAT(fabs(got / (a / 2 + b / 2) - 1) < 1e-14, "%g and %g give %g", a, b, got);
    }
}

CASE(collectives, adasum_of_vectors_that_barely_overlap)
{
    START();
    double x[3] = {world.rank == 0, world.rank == 0 || world_is_last() ? 1e-160 : 0,
                   world_is_last()};
    void *buffer = memory_alloc(sizeof x);
    memory_upload(buffer, x, sizeof x);
    CHECK_OK(hvd_allreduce(buffer, buffer, 3, HVD_FLOAT64, HVD_ADASUM, NULL));
    memory_download(x, buffer, sizeof x);
    CHECK(x[0] == 1 && x[1] == (world.size > 1 ? 2e-160 : 1e-160) && x[2] == 1);
    memory_free(buffer);
}

CASE(collectives, adasum_does_not_hide_an_overflow)
{
    START();
    /* The second element makes them orthogonal, so they are added. */
    float x[2] = {0};
    if (world.rank == 0 || world_is_last())
        x[0] = 3e38F, x[1] = world.rank == 0 ? 3e38F : -3e38F;
    void *buffer = memory_alloc(sizeof x);
    memory_upload(buffer, x, sizeof x);
    CHECK_OK(hvd_allreduce(buffer, buffer, 2, HVD_FLOAT32, HVD_ADASUM, NULL));
    memory_download(x, buffer, sizeof x);
    CHECK(world.size == 1 || isinf(x[0]));
    memory_free(buffer);
}
