/* The right result for one chunk, worked out from every rank's data. */
#ifndef PERF_REFERENCE_H
#define PERF_REFERENCE_H

#include "../common/data.h"

typedef struct float_reference {
    double values[CHUNK];
    double rounding[CHUNK]; /* how far an exact allreduce may be off, in any order of ranks */
    double input_energy;    /* over all ranks, on the result's scale */
} float_reference;

void reference_floats(const data *source, size_t first, size_t count, float_reference *out);
void reference_integers(const data *source, size_t first, size_t count, chunk *out);

#endif
