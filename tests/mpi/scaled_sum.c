#include "tests/mpi/scaled_sum.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- Data ---------------------------------------------------------------------------------- */

/* With HVD_SELECTIVE=0, each rank is a node unless the launch lists them. */
static int node_of(int rank)
{
    static int nodes[MAX_RANKS];
    static bool known;
    if (!known) {
        char *map = getenv("HVD_NODE_MAP");
        bool listed = map && strchr(map, ',');
        for (int r = 0; r < world.size; r++)
            nodes[r] = listed ? (int)strtol(map + (r > 0), &map, 10) : r;
        known = true;
    }
    return nodes[rank];
}

long double dyadic(const trial *t, int rank, size_t index)
{
    int whole = (int)(mix(mix(t->seed, (uint64_t)rank), index) % 255) - 127;
    long double value = (long double)whole / (128 << mix(t->seed, index / 3) % 8);
    return t->parameter != 0 ? value * t->parameter : value;
}

long double dyadic_on_leaders(const trial *t, int rank, size_t index)
{
    for (int earlier = 0; earlier < rank; earlier++)
        if (node_of(earlier) == node_of(rank))
            return 0;
    return dyadic(t, rank, index);
}

/* Returns the number of nodes. */
static int sum_nodes(const trial *t, size_t index, long double sums[MAX_RANKS])
{
    int nodes = 0;
    for (int rank = 0; rank < world.size; rank++) {
        while (nodes <= node_of(rank))
            sums[nodes++] = 0;
        sums[node_of(rank)] += value_kept(t->type, t->data(t, rank, index));
    }
    return nodes;
}

/* ---- The call ------------------------------------------------------------------------------ */

scaled_sum scaled_sum_run(trial t, bool on_host)
{
    t.data = t.data ? t.data : dyadic;
    t.options.size = sizeof t.options;
    check_context("%zu %s, codec %s, %s, parameter %Lg, with \"%s\"", t.count, types[t.type].name,
                  t.options.codec, algorithm_names[t.options.algorithm], t.parameter,
                  library_settings());
    size_t bytes = t.count * types[t.type].size;
    void *host = host_alloc(bytes), *buffer = memory_alloc(bytes);
    for (size_t i = 0; i < t.count; i++)
        value_store(t.type, host, i, t.data(&t, world.rank, i));
    memory_upload(buffer, host, bytes);

    uint64_t before = library_stats().wire_bytes;
    CHECK_OK(on_host ? trial_call(&t, host, host) : trial_call(&t, buffer, buffer));
    hvd_statistics stats = library_stats();
    CHECK(stats.bypassed == NULL && stats.encodings == 1);
    if (!on_host)
        memory_download(host, buffer, bytes);

    scaled_sum sum = {t, host_alloc(t.count * sizeof(long double)), 0,
                      (uint64_t)world_sum((long)(stats.wire_bytes - before))};
    for (size_t i = 0; i < t.count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, (char *)host + i * types[t.type].size, types[t.type].size);
        sum.digest = mix(sum.digest, bits);
        sum.values[i] = value_load(t.type, host, i);
    }
    uint64_t digests[MAX_RANKS];
    world_gather(&sum.digest, digests, sizeof sum.digest);
    CHECK_THAT(digests[0] == sum.digest, "rank 0 got other bytes");
    memory_free(buffer);
    free(host);
    return sum;
}

/* ---- The definition ------------------------------------------------------------------------ */

static bool is_coded(const trial *t, const bool *picked, size_t i)
{
    return picked ? picked[i] : i < t->count / HVD_BLOCK * HVD_BLOCK;
}

static float levels(int bits)
{
    return (float)((1 << bits) - 1);
}

long double scaled_sum_peak(const trial *t, const bool *picked)
{
    long double peak = 0, x[MAX_RANKS];
    for (size_t i = (size_t)world.rank; i < t->count; i += (size_t)world.size)
        for (int node = is_coded(t, picked, i) ? sum_nodes(t, i, x) : 0; node-- > 0;)
            peak = isfinite(x[node]) ? fmaxl(peak, fabsl(x[node])) : peak;
    double mine = (double)peak, all[MAX_RANKS];
    world_gather(&mine, all, sizeof mine);
    for (int rank = 0; rank < world.size; rank++)
        peak = fmaxl(peak, all[rank]);
    return peak;
}

allowance scaled_sum_allowance(const trial *t, const scaled_codec *c, long double peak, size_t i)
{
    long double x[MAX_RANKS];
    int nodes = sum_nodes(t, i, x);
    float shares[MAX_RANKS], largest = 0, s = levels(c->bits[0]);
    for (int node = 0; node < nodes; node++) {
        shares[node] = peak == 0 ? 0 : (float)(x[node] / peak);
        largest = fmaxf(largest, fabsf(shares[node]));
    }
    for (size_t k = 1; k < LENGTH(c->bits) && c->bits[k]; k++)
        if (levels(c->bits[k]) * largest <= levels(c->bits[0]))
            s = levels(c->bits[k]);

    long double scale = t->op == HVD_AVERAGE ? 1.0L / world.size : 1;
    scale *= t->options.postscale != 0 ? t->options.postscale : 1;
    allowance a = {.step = peak / s * fabsl(scale)};
    for (int node = 0; node < nodes; node++) {
        float steps = shares[node] * (scale < 0 ? -s : s), above = steps - floorf(steps);
        a.least += floorf(steps);
        a.most += ceilf(steps);
        a.mean += x[node] * scale;
        a.variance += above * (1 - above) * a.step * a.step;
    }
    a.least *= a.step;
    a.most *= a.step;
    return a;
}

static bool is_allowed(hvd_type type, long double got, allowance a)
{
    if (!isfinite(a.mean))
        return !isfinite(got);
    const type_facts *of = &types[type];
    long double slack = fabsl(got) * (of->size == 2 ? 1.01L : 4) * of->rounding + of->tiniest;
    bool whole = a.step == 0 || fabsl(got) == of->largest ||
                 fabsl(got - rintl(got / a.step) * a.step) <= slack;
    return isfinite(got) && whole && got >= fminl(a.least, of->largest) - slack &&
           got <= fmaxl(a.most, -of->largest) + slack;
}

void scaled_sum_check(const scaled_sum *sum, const scaled_codec *c, const bool *picked)
{
    const trial *t = &sum->trial;
    long double peak = scaled_sum_peak(t, picked);
    for (size_t i = (size_t)world.rank; i < t->count; i += (size_t)world.size) {
        allowance a = {0};
        if (!picked || picked[i])
            a = scaled_sum_allowance(t, c, peak, i);
        if (!is_coded(t, picked, i))
            a = (allowance){.least = a.mean, .most = a.mean, .mean = a.mean};
        CHECK_THAT(is_allowed(t->type, sum->values[i], a),
                   "element %zu is %Lg, not a multiple of %Lg from %Lg to %Lg", i, sum->values[i],
                   a.step, a.least, a.most);
    }
}

static double width(const scaled_codec *c, int terms)
{
    return ceil(log2(2.0 * terms * levels(c->bits[0]) + 1));
}

void scaled_sum_check_bytes(const scaled_sum *sum, const scaled_codec *c, size_t coded,
                            size_t exact)
{
    int nodes = library_nodes();
    hvd_algorithm algorithm = sum->trial.options.algorithm;
    double flags = 0;
    for (size_t k = 1; k < LENGTH(c->bits) && c->bits[k]; k++)
        flags++;
    /* Bits a value, over all nodes. The tree's partial sums lie between the other two's. */
    double least = 0, most = 0;
    for (int j = 1; j < nodes; j++) {
        double rest = width(c, nodes) + 2 * flags;
        least += rest + width(c, algorithm == HVD_ALGORITHM_RING ? j : 1);
        most += rest + width(c, algorithm == HVD_ALGORITHM_DIRECT ? 1 : j);
    }
    double tail = 2.0 * (nodes - 1) * (double)(exact * types[sum->trial.type].size);
    least = least * (double)coded / 8 + tail;
    most = most * (double)coded / 8 + tail;
    CHECK_THAT(sum->wire_bytes >= least && sum->wire_bytes <= 1.1 * most,
               "%.0f bytes were sent, not %.0f to %.0f", (double)sum->wire_bytes, least, most);
}
