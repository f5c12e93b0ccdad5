#include "tests/mpi/cases/state.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static double *step(trial t)
{
    size_t size = t.count * types[t.type].size;
    void *host = host_alloc(size);
    void *buffer = memory_alloc(size);
    for (size_t i = 0; i < t.count; i++)
        value_store(t.type, host, i, t.data(&t, world.rank, i));
    memory_upload(buffer, host, size);
    t.options.size = sizeof t.options;
    CHECK_OK(trial_call(&t, buffer, buffer));
    memory_download(host, buffer, size);
    double *results = host_alloc(t.count * sizeof *results);
    for (size_t i = 0; i < t.count; i++)
        results[i] = (double)value_load(t.type, host, i);
    memory_free(buffer);
    free(host);
    return results;
}

uint64_t steps_run(trial t, int first, int end, double *owed)
{
    check_context("%zu %s, codec %s", t.count, types[t.type].name, t.options.codec);
    t.data = t.data ? t.data : typical;
    t.seed += (uint64_t)first;
    uint64_t digest = 0;
    for (int s = first; s < end; s++, t.seed++) {
        double *results = step(t);
        for (size_t i = 0; i < t.count; i++) {
            uint64_t bits = 0;
            memcpy(&bits, &results[i], sizeof bits);
            digest = mix(digest, bits);
        }
        for (size_t i = 0; owed && i < t.count; i++) {
            owed[i] -= results[i];
            for (int rank = 0; rank < world.size; rank++)
                owed[i] += (double)value_kept(t.type, t.data(&t, rank, i));
        }
        free(results);
    }
    return digest;
}

double *steps_coast(trial t)
{
    t.data = constant;
    t.parameter = 0;
    return step(t);
}

void check_owed(trial t, const double *owed, double factor)
{
    t.options.codec = "none";
    double *paid = steps_coast(t);
    double missing = 0;
    double whole = 0;
    for (size_t i = 0; i < t.count; i++) {
        missing += fabs(paid[i] - factor * owed[i]);
        whole += fabs(factor * owed[i]);
    }
    CHECK_THAT(missing < whole * 1000 * (double)types[t.type].rounding,
               "the residuals miss %g of the %g that is owed", missing, whole);
    free(paid);
}

static const struct {
    const char *name, *codec;
    hvd_type type;
} model[] = {
    {"feedback", "q1", HVD_FLOAT32},         {"momentum", "q2,momentum=0.9", HVD_FLOAT64},
    {"only draws", "q4", HVD_FLOAT32},       {"narrow", "onebit,momentum=0.5", HVD_BFLOAT16},
    {"sparse", "topk:0.05", HVD_FLOAT32},    {"own momentum", "dgc:0.05", HVD_FLOAT64},
    {"low rank", "powersgd:2", HVD_FLOAT32}, {NULL, "q4", HVD_FLOAT32}};

size_t model_tensors(void)
{
    return LENGTH(model);
}

trial model_tensor(size_t index)
{
    return (trial){.count = 2000 + scaled(10000) + 131 * index,
                   .type = model[index].type,
                   .seed = 1000 * index,
                   .options = {.name = model[index].name,
                               .codec = model[index].codec,
                               .algorithm = FIRST_SCHEDULE + index % 3}};
}

uint64_t model_run(int first, int end)
{
    uint64_t digest = 0;
    for (int s = first; s < end; s++)
        for (size_t i = 0; i < LENGTH(model); i++)
            digest = mix(digest, steps_run(model_tensor(i), s, s + 1, NULL));
    return digest;
}

hvd_statistics stats_of(const char *name)
{
    hvd_statistics stats = HVD_STATISTICS_INIT;
    CHECK_OK(hvd_stats_of(HVD_OPTIONS(.name = name), &stats));
    return stats;
}

bytes snapshot(void)
{
    bytes made = {0};
    CHECK_OK(hvd_state_export(NULL, 0, &made.size, NULL));
    made.data = host_alloc(made.size);
    CHECK_OK(hvd_state_export(made.data, made.size, &made.size, NULL));
    return made;
}

bytes contents(const char *of)
{
    struct stat facts = {0};
    CHECK(stat(of, &facts) == 0);
    bytes read = {host_alloc((size_t)facts.st_size + 1), 0};
    FILE *file = fopen(of, "r");
    if (file) {
        read.size = fread(read.data, 1, (size_t)facts.st_size, file);
        fclose(file);
    }
    return read;
}

void check_same(bytes now, bytes before)
{
    CHECK_THAT(now.size == before.size && memcmp(now.data, before.data, now.size) == 0,
               "%zu bytes have become %zu others", before.size, now.size);
    free(now.data);
}
