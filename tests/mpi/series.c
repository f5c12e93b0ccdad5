#include "tests/mpi/series.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* This rank's books, by element. */
typedef struct books {
    double *sent, *got, *velocity;
    double turnover; /* magnitudes that were rounded, summed over steps and elements */
    unsigned char *host;
    void *input, *output;
} books;

static double *zeros(size_t count)
{
    return memset(host_alloc(count * sizeof(double)), 0, count * sizeof(double));
}

/* Sums what `host` holds, and returns the result's energy. */
static double call_and_book(const trial *t, books *b, uint64_t *digest)
{
    size_t bytes = t->count * types[t->type].size;
    memory_upload(b->input, b->host, bytes);
    CHECK_OK(trial_call(t, b->input, b->output));
    memory_download(b->host, b->output, bytes);
    double energy = 0;
    for (size_t i = 0; i < t->count; i++) {
        double value =
            (double)value_load(t->type, b->host, i) * (t->op == HVD_AVERAGE ? world.size : 1);
        uint64_t bits = 0;
        memcpy(&bits, &value, sizeof bits);
        *digest = mix(*digest, bits);
        b->got[i] += value;
        b->turnover += fabs(value);
        energy += value * value;
    }
    return energy;
}

static void draw_inputs(const trial *t, double momentum, books *b)
{
    for (size_t i = 0; i < t->count; i++) {
        value_store(t->type, b->host, i, t->data(t, world.rank, i));
        double x = (double)value_load(t->type, b->host, i);
        b->velocity[i] = momentum * b->velocity[i] + x;
        b->sent[i] += x + momentum * b->velocity[i];
    }
}

static void check_balance(const series *s, books *b)
{
    size_t count = s->each.count;
    MPI_Allreduce(MPI_IN_PLACE, b->sent, (int)count, MPI_DOUBLE, MPI_SUM, world.comm);
    double lost = 0;
    for (size_t i = 0; i < count; i++)
        lost += fabs(b->got[i] - b->sent[i]);
    /* A few roundings for each rank, of values that may be far larger than the outputs. */
    double allowed = b->turnover * (double)types[s->each.type].rounding *
                     (types[s->each.type].size == 2 ? 1 : 16 * world.size);
    CHECK_THAT(lost <= allowed, "outputs and residuals miss the inputs by %g, not at most %g", lost,
               allowed);
}

series_outcome series_run(series s)
{
    trial t = s.each;
    t.data = t.data ? t.data : typical;
    t.options.size = sizeof t.options;
    size_t bytes = t.count * types[t.type].size;
    books b = {zeros(t.count),
               zeros(t.count),
               zeros(t.count),
               0,
               host_alloc(bytes),
               memory_alloc(bytes),
               NULL};
    b.output = t.in_place ? b.input : memory_alloc(bytes);
    check_context("a series of %d x %zu %s, codec %s, algorithm %s, with \"%s\"", s.steps, t.count,
                  types[t.type].name, t.options.codec, algorithm_names[t.options.algorithm],
                  library_settings());

    series_outcome o = {.wire_bytes = library_stats().wire_bytes};
    double energy = 0;
    for (int step = 0; step < s.steps; step++, t.seed++) {
        if (s.vary)
            s.vary(step, &t.options);
        draw_inputs(&t, s.momentum, &b);
        energy += call_and_book(&t, &b, &o.digest) / s.steps;
    }
    o.stats = library_stats();
    o.wire_bytes = (uint64_t)world_sum((long)(o.stats.wire_bytes - o.wire_bytes));

    t.options.codec = "none";
    memset(b.host, 0, bytes);
    o.left_over = call_and_book(&t, &b, &o.digest) / energy;
    check_balance(&s, &b);
    uint64_t digests[MAX_RANKS];
    world_gather(&o.digest, digests, sizeof o.digest);
    CHECK_THAT(digests[0] == o.digest, "rank 0 got other bytes");

    if (!t.in_place)
        memory_free(b.output);
    memory_free(b.input);
    free(b.host);
    free(b.sent);
    free(b.got);
    free(b.velocity);
    return o;
}
