/* rel: and fp32 in the collectives other than allreduce. It needs two ranks or more. */
#include "tests/mpi/trial.h"

#include <math.h>
#include <stdlib.h>

typedef enum kind { BROADCAST, ALLGATHER, ALLTOALL, REDUCESCATTER, KINDS } kind;

typedef struct transfer {
    kind kind;
    hvd_type type;
    const char *codec;
    size_t share;     /* what one rank sends another */
    long double peak; /* of rank 0; each later rank's is a hundredth of the one before */
    bool spoilt;      /* a few values are not finite */
} transfer;

enum { PEAK_AT = 3, INFINITY_AT = 300, NAN_AT = 700 };

static long double peak_of(const transfer *t, int rank)
{
    return value_kept(t->type, t->peak * powl(0.01L, rank));
}

static long double sent(const transfer *t, int rank, size_t index)
{
    if (t->spoilt && (index % t->share == INFINITY_AT || index % t->share == NAN_AT))
        return index % t->share == NAN_AT ? NAN : -INFINITY;
    long double share = index % 7 ? typical(&(trial){0}, rank, index) / 2 : 0;
    return value_kept(t->type, peak_of(t, rank) * (index == PEAK_AT ? 1 : share));
}

static hvd_status call(const transfer *t, const void *input, void *output)
{
    size_t all = t->share * (size_t)world.size;
    const hvd_options *options = HVD_OPTIONS(.codec = t->codec);
    hvd_room room = {.data = output, .capacity = all};
    switch (t->kind) {
    case BROADCAST: return hvd_broadcast(input, output, all, t->type, 1, options);
    case ALLGATHER: return hvd_allgather(input, t->share, t->type, &room, options);
    case ALLTOALL: return hvd_alltoall(input, all, t->type, NULL, &room, options);
    default: return hvd_reducescatter(input, output, all, t->type, HVD_SUM, options);
    }
}

/* A copy is held to its own sender's peak. */
static void check_element(const transfer *t, size_t index, long double got)
{
    bool sums = t->kind == REDUCESCATTER;
    int sender = t->kind == BROADCAST ? 1 : (int)(index / t->share);
    size_t place = t->kind == BROADCAST ? index : index % t->share;
    place += t->kind >= ALLTOALL ? t->share * (size_t)world.rank : 0;
    long double right = 0, bulk = 0;
    for (int rank = sender; rank < (sums ? world.size : sender + 1); rank++) {
        right += sent(t, rank, place);
        bulk += fabsl(sent(t, rank, place));
    }
    long double bound = t->codec[0] == 'r' ? strtod(t->codec + 4, NULL) * peak_of(t, sender)
                                           : 0x1p-24L * bulk * (t->codec[0] == 'f');
    bound += (world.size * sums + 1) * bulk * types[t->type].rounding + types[t->type].tiniest;
    bool holds = isfinite(right) ? fabsl(got - right) <= (bulk == 0 ? 0 : bound)
                                 : got == right || (isnan(got) && isnan(right));
    CHECK_THAT(holds, "element %zu is %.17Lg, not within %Lg of %.17Lg", index, got, bound, right);
}

/* Returns the bytes that all ranks have sent. */
static double run(transfer t)
{
    check_context("kind %d, %s, %s, peak %Lg", t.kind, types[t.type].name, t.codec, t.peak);
    size_t all = t.share * (size_t)world.size, size = types[t.type].size;
    size_t received = t.kind == REDUCESCATTER ? t.share : all;
    void *host = host_alloc(all * size);
    void *input = memory_alloc(all * size), *output = memory_alloc(all * size);
    for (size_t i = 0; i < all; i++)
        value_store(t.type, host, i, sent(&t, world.rank, i));
    memory_upload(input, host, all * size);
    uint64_t before = library_stats().wire_bytes;
    CHECK_OK(call(&t, input, output));
    memory_download(host, output, received * size);

    uint64_t digest = 0, digests[MAX_RANKS];
    for (size_t i = 0; i < received; i++)
        check_element(&t, i, value_load(t.type, host, i));
    for (size_t i = 0; i < received * size; i++)
        digest = mix(digest, ((const uint8_t *)host)[i]);
    world_gather(&digest, digests, sizeof digest);
    CHECK(t.kind > ALLGATHER || digest == digests[0]);
    memory_free(input);
    memory_free(output);
    free(host);
    return (double)world_sum((long)(library_stats().wire_bytes - before));
}

/* Checks that the codec runs, and returns the share of an exact call's bytes that it sends. */
static double share_sent(transfer t)
{
    double packed = run(t);
    CHECK_TEXT(library_stats().codec, t.codec);
    t.codec = "none";
    return packed / run(t);
}

CASE(packers, transfers_hold_their_bounds_at_any_scale)
{
    static const long double peaks[] = {1e-60L, 3, 1e200L};
    start("HVD_SELECTIVE=0");
    size_t share = 4003 + scaled(8000);
    for (kind k = 0; k < KINDS; k++) {
        for (size_t i = 0; i < LENGTH(peaks); i++) {
            transfer t = {k, HVD_FLOAT64, "fp32", share, peaks[i], .spoilt = i == 1};
            CHECK(share_sent(t) < 0.52);
            t.codec = "rel:1e-09";
            CHECK(share_sent(t) < 0.54);
        }
        CHECK(share_sent((transfer){k, HVD_FLOAT32, "rel:0.001", share, 1e30L, true}) < 0.55);
        CHECK(share_sent((transfer){k, HVD_FLOAT64, "rel:1e-06", share, 0, false}) < 0.05);
        CHECK(share_sent((transfer){k, HVD_FLOAT64, "fp32", share, 0, false}) < 0.5);
    }
}

/* Rounding takes it past the type's range, by more than a weaker receiver's own tolerance. */
CASE(packers, copies_of_the_largest_value_stay_finite)
{
    start("HVD_SELECTIVE=0");
    for (hvd_type type = 0; is_float(type); type++)
        run((transfer){ALLGATHER, type, "rel:0.01", 1000, types[type].largest, false});
    run((transfer){ALLGATHER, HVD_FLOAT64, "fp32", 1000, types[HVD_FLOAT64].largest, false});
}

CASE(packers, a_slow_link_has_small_alltoalls_of_doubles_packed)
{
    static const char *const codecs[] = {"rel:1e-09", "rel:1e-06", "fp32", "lossless"};
    transfer t = {ALLTOALL, HVD_FLOAT64, .share = 12800 / (size_t)world.size, .peak = 1};
    start("HVD_NODE_MAP=rank HVD_LINK=200mbit");
    for (size_t i = 0; i < LENGTH(codecs); i++) {
        t.codec = codecs[i];
        CHECK(share_sent(t) < 0.9);
    }
    run((transfer){ALLTOALL, HVD_FLOAT32, "rel:1e-9", 4 * t.share, 1, false});
    CHECK_TEXT(library_stats().bypassed, "no smaller than the type");
}
