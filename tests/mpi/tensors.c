#include "tests/mpi/tensors.h"

#include <stdio.h>
#include <stdlib.h>

static int value_at(const tensor *t, int rank, size_t index)
{
    return (int)(mix(mix(t->seed, (uint64_t)rank), index) % 15) - 7;
}

static size_t bytes_of(const tensor *t)
{
    return t->count * types[t->type].size;
}

tensor tensor_make(int number, size_t count, hvd_type type)
{
    tensor t = {.count = count, .type = type};
    snprintf(t.name, sizeof t.name, "layer.%d", number);
    t.buffer = memory_alloc(bytes_of(&t) + 1);
    tensor_fill(&t, (uint64_t)number);
    return t;
}

void tensor_fill(tensor *t, uint64_t seed)
{
    t->seed = seed;
    void *host = host_alloc(bytes_of(t) + 1);
    for (size_t i = 0; i < t->count; i++)
        value_store(t->type, host, i, value_at(t, world.rank, i));
    memory_upload(t->buffer, host, bytes_of(t));
    free(host);
}

void tensor_free(tensor *t)
{
    memory_free(t->buffer);
}

hvd_options tensor_options(const tensor *t)
{
    hvd_options options = t->options;
    options.size = sizeof options;
    options.name = t->name;
    return options;
}

void tensor_submit(tensor *t)
{
    hvd_options options = tensor_options(t);
    CHECK_OK(hvd_allreduce_async(t->buffer, t->buffer, t->count, t->type, HVD_SUM, &options,
                                 &t->handle));
}

hvd_status tensor_reduce(tensor *t, hvd_op op)
{
    hvd_options options = tensor_options(t);
    return hvd_allreduce(t->buffer, t->buffer, t->count, t->type, op, &options);
}

static unsigned char *download(const tensor *t)
{
    unsigned char *host = host_alloc(bytes_of(t) + 1);
    memory_download(host, t->buffer, bytes_of(t));
    return host;
}

void tensor_check(const tensor *t, uint64_t ranks)
{
    void *host = download(t);
    size_t wrong = 0;
    for (size_t i = 0; i < t->count; i++) {
        int sum = 0;
        for (int rank = 0; rank < world.size; rank++)
            sum += ranks >> rank & 1 ? value_at(t, rank, i) : 0;
        wrong += value_load(t->type, host, i) != value_kept(t->type, sum);
    }
    CHECK_THAT(wrong == 0, "%zu of the %zu values of \"%s\" are wrong", wrong, t->count, t->name);
    free(host);
}

void tensor_finish(tensor *t)
{
    CHECK_OK(hvd_wait(t->handle));
    tensor_check(t, EVERY_RANK);
}

hvd_statistics tensor_stats(const tensor *t)
{
    hvd_options options = tensor_options(t);
    hvd_statistics stats = HVD_STATISTICS_INIT;
    CHECK_OK(hvd_stats_of(&options, &stats));
    return stats;
}

uint64_t tensor_digest(const tensor *t)
{
    unsigned char *host = download(t);
    uint64_t digest = 0;
    for (size_t i = 0; i < bytes_of(t); i++)
        digest = mix(digest, host[i]);
    free(host);
    return digest;
}

void shuffle(int *order, int count, uint64_t seed)
{
    for (int i = 0; i < count; i++) {
        int other = (int)(mix(seed, (uint64_t)i) % (uint64_t)(i + 1));
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

void pause_at_random(uint64_t seed)
{
    uint64_t drawn = mix(seed, (uint64_t)world.rank);
    if (drawn % 4 == 0)
        pause_for((double)(drawn >> 54) * 1e-6);
}
