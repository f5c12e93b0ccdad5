/* The ranks' inputs. An element depends only on its rank and index, so any rank can work out any
 * part of the right result on its own, and a smaller test is a prefix of a larger one. */
#ifndef PERF_DATA_H
#define PERF_DATA_H

#include "memory.h"

#include <hvd.h>

/* Elements made or checked at a time: whole blocks, and few enough to stay in cache. */
enum { CHUNK = 8192 };

typedef struct data {
    int ranks;
    const float *file; /* NULL if the values are generated */
    size_t share;      /* values of the file for each rank */
    double peak;       /* no float input to a sum is larger in magnitude */
    hvd_type type;
    hvd_op op;
} data;

/* `path` holds raw float32, rank after rank, or is NULL. Set the type and op afterwards. */
data data_open(const char *path, int ranks);
void data_close(data *source);

/* Why the type and op cannot be run on this data, or NULL. */
const char *data_unfit(const data *source);

/* Elements first .. first + count of a rank. `first` is a multiple of CHUNK, count at most that. */
void data_chunk(const data *source, int rank, size_t first, size_t count, void *elements);

/* A rank's first `count` elements. */
void data_fill(const data *source, int rank, size_t count, const memory *place, void *buffer);

/* The length of the chunk that starts at `first`. */
static inline size_t chunk_length(size_t first, size_t count)
{
    return count - first < CHUNK ? count - first : CHUNK;
}

/* Room for a chunk of any type. */
typedef union chunk {
    double doubles[CHUNK];
    float floats[CHUNK];
    uint16_t shorts[CHUNK];
    uint64_t words[CHUNK];
    unsigned char bytes[CHUNK * sizeof(double)];
} chunk;

/* Spreads successive counters over all 64 bits. */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15

/* Scrambles a word, one to one (SplitMix64's finaliser). */
static inline uint64_t mix(uint64_t word)
{
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return word ^ word >> 31;
}

#endif
