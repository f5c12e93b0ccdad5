/* The thirteen types, read and written without the library's help. A long double holds any value
 * of any of them. */
#ifndef TESTS_MPI_VALUES_H
#define TESTS_MPI_VALUES_H

#include <hvd.h>
#include <stdbool.h>

enum { TYPES = HVD_BOOL + 1, FLOAT_TYPES = HVD_BFLOAT16 + 1, OPS = HVD_PRODUCT + 1 };

typedef struct type_facts {
    const char *name;
    size_t size;
    /* Floats only: the relative error of one rounding, and the extreme positive values. */
    long double rounding, tiniest, largest;
} type_facts;

extern const type_facts types[TYPES];

static inline bool is_float(hvd_type type)
{
    return type <= HVD_BFLOAT16;
}

/* Integers wrap, and 16-bit floats are cut short, not rounded. Any alignment will do. */
void value_store(hvd_type type, void *array, size_t index, long double value);
long double value_load(hvd_type type, const void *array, size_t index);

/* What storing keeps of `value`. */
long double value_kept(hvd_type type, long double value);

/* An integer modulo 2^64. */
static inline uint64_t value_bits(long double integer)
{
    return integer < 0 ? (uint64_t)(int64_t)integer : (uint64_t)integer;
}

/* Random bits that depend on both arguments alone. Chained, it makes digests. */
static inline uint64_t mix(uint64_t state, uint64_t added)
{
    uint64_t x = (state ^ (state >> 29)) * 0x9e3779b97f4a7c15U + added + 1;
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93U;
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93U;
    return x ^ (x >> 32);
}

#endif
