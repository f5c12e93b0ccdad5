/* Element types and ops under nccl-tests' names, and conversions that owe nothing to the library
 * whose results they check. */
#ifndef PERF_TYPES_H
#define PERF_TYPES_H

#include "flags.h"

#include <hvd.h>
#include <stdbool.h>

enum { TYPE_COUNT = HVD_BOOL + 1, OP_COUNT = HVD_PRODUCT + 1 };

typedef struct element_type {
    const char *name, *alias;
    size_t size;
    bool is_float, is_signed;
    double epsilon, smallest, largest; /* floats only; the smallest is subnormal */
} element_type;

extern const element_type types[TYPE_COUNT];
extern const char *const op_names[OP_COUNT];

/* A list of names, or "all", into an unsigned with a bit for each hvd_type or hvd_op. */
void parse_types(const flag *self, const char *text);
void parse_ops(const flag *self, const char *text);

/* For the float types. What is narrowed must be within the type's range. */
void narrow(hvd_type type, const double *values, size_t count, void *elements);
void widen(hvd_type type, const void *elements, size_t count, double *values);

#endif
