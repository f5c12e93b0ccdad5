#include "data.h"

#include "fail.h"
#include "types.h"

#include <errno.h>
#include <fcntl.h>
#include <hvd_codec.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A generated block's rms is about 2^(CENTRE + its layer's draw + its own), on every rank. */
#define CENTRE (-7.0)
#define LAYER_SPREAD 1.0
#define BLOCK_SPREAD 0.8
#define BELL_LIMIT 3.4642 /* the square root of 12, rounded up */
enum { LAYER_BLOCKS = 64, LAYER_STREAM = -1, BLOCK_STREAM = -2 };

static uint64_t stream_key(int stream)
{
    return mix((uint64_t)stream + 0x5851f42d4c957f2d);
}

static uint64_t random_word(uint64_t key, size_t index)
{
    return mix(key + index * GOLDEN_RATIO);
}

/* Near Gaussian, with variance 1 and within BELL_LIMIT: the sum of the word's four quarters. */
static double bell(uint64_t word)
{
    uint64_t pairs = (word & 0x0000ffff0000ffff) + (word >> 16 & 0x0000ffff0000ffff);
    int sum = (int)(pairs & 0xffffffff) + (int)(pairs >> 32);
    return (sum - 2 * 0xffff) * (BELL_LIMIT / 2 / 0x10000);
}

/* Linear between powers of two, because hosts' exp2 may differ in the last bit. */
static double rough_exp2(double exponent)
{
    double whole = floor(exponent);
    return ldexp(1 + (exponent - whole), (int)whole);
}

static void make_gradients(uint64_t key, size_t first, size_t count, double *values)
{
    for (size_t start = 0; start < count; start += HVD_BLOCK) {
        size_t block = (first + start) / HVD_BLOCK;
        double layer = bell(random_word(stream_key(LAYER_STREAM), block / LAYER_BLOCKS));
        double own = bell(random_word(stream_key(BLOCK_STREAM), block));
        double rms = rough_exp2(CENTRE + LAYER_SPREAD * layer + BLOCK_SPREAD * own);
        for (size_t i = start; i < start + HVD_BLOCK && i < count; i++)
            values[i] = rms * bell(random_word(key, first + i));
    }
}

/* Near 1 or -1, so that a product over all ranks neither overflows nor vanishes. */
static void make_factors(uint64_t key, int ranks, size_t first, size_t count, double *values)
{
    double spread = 0.125 / sqrt(ranks);
    for (size_t i = 0; i < count; i++) {
        uint64_t word = random_word(key, first + i);
        values[i] = (word & 1 ? -1 : 1) * (1 + spread * bell(word));
    }
}

static void repeat_share(const data *source, int rank, size_t first, size_t count, double *values)
{
    const float *share = source->file + (size_t)rank * source->share;
    size_t at = first % source->share;
    for (size_t i = 0; i < count; i++) {
        values[i] = share[at];
        at = at + 1 < source->share ? at + 1 : 0;
    }
}

/* Integers span their range. Factors are odd, and the bool that decides a result is rare, or the
 * results of many ranks would all be alike. */
static void make_integers(const data *source, uint64_t key, size_t first, size_t count,
                          unsigned char *elements)
{
    size_t size = types[source->type].size;
    bool is_and = source->op == HVD_PRODUCT || source->op == HVD_MIN;
    for (size_t i = 0; i < count; i++) {
        uint64_t word = random_word(key, first + i);
        if (source->type == HVD_BOOL)
            word = (word % ((uint64_t)source->ranks + 1) == 0) != is_and;
        else if (source->op == HVD_PRODUCT)
            word |= 1;
        memcpy(elements + i * size, &word, size);
    }
}

void data_chunk(const data *source, int rank, size_t first, size_t count, void *elements)
{
    static double values[CHUNK];
    if (!types[source->type].is_float) {
        make_integers(source, stream_key(rank), first, count, elements);
        return;
    }
    if (source->file)
        repeat_share(source, rank, first, count, values);
    else if (source->op == HVD_PRODUCT)
        make_factors(stream_key(rank), source->ranks, first, count, values);
    else
        make_gradients(stream_key(rank), first, count, values);
    narrow(source->type, values, count, elements);
}

void data_fill(const data *source, int rank, size_t count, const memory *place, void *buffer)
{
    static chunk made;
    size_t size = types[source->type].size;
    for (size_t first = 0; first < count; first += CHUNK) {
        size_t length = chunk_length(first, count);
        data_chunk(source, rank, first, length, &made);
        copy_now(place, (char *)buffer + first * size, &made, length * size);
    }
}

const char *data_unfit(const data *source)
{
    const element_type *type = &types[source->type];
    if (source->type == HVD_BOOL && source->op == HVD_AVERAGE)
        return "bool has no average";
    if (source->file && !type->is_float)
        return "--input needs a float type";
    if (source->file && source->op == HVD_PRODUCT)
        return "--input is not for products, which would overflow or vanish";
    if (source->file && source->peak * (source->op == HVD_SUM ? source->ranks : 1) > type->largest)
        return "the values of --input could overflow this type";
    return NULL;
}

static void map_file(data *source, const char *path)
{
    struct stat status;
    int file = open(path, O_RDONLY | O_NONBLOCK); /* so that a pipe is refused, not waited for */
    if (file < 0 || fstat(file, &status) != 0)
        fail("cannot read --input %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        fail("--input %s is not a regular file", path);
    size_t bytes = (size_t)status.st_size, row = (size_t)source->ranks * sizeof(float);
    if (bytes == 0)
        fail("--input %s is empty", path);
    if (bytes % row != 0)
        fail("--input %s has %zu bytes, which is not the same number of float32 values for each "
             "of %d ranks",
             path, bytes, source->ranks);
    source->file = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, file, 0);
    if (source->file == MAP_FAILED)
        fail("cannot map --input %s: %s", path, strerror(errno));
    close(file);
    source->share = bytes / row;
}

data data_open(const char *path, int ranks)
{
    data source = {.ranks = ranks};
    if (!path) {
        source.peak = BELL_LIMIT * rough_exp2(CENTRE + (LAYER_SPREAD + BLOCK_SPREAD) * BELL_LIMIT);
        return source;
    }
    map_file(&source, path);
    for (size_t i = 0; i < source.share * (size_t)ranks; i++) {
        double magnitude = fabsf(source.file[i]);
        if (!isfinite(magnitude))
            fail("value %zu of --input %s is not finite; is it raw float32?", i, path);
        source.peak = magnitude > source.peak ? magnitude : source.peak;
    }
    return source;
}

void data_close(data *source)
{
    if (source->file)
        munmap((void *)source->file, source->share * (size_t)source->ranks * sizeof(float));
    source->file = NULL;
}
