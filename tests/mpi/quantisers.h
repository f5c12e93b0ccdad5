/* What the cases of the `quantisers` group share. They need two ranks or more. */
#ifndef TESTS_MPI_QUANTISERS_H
#define TESTS_MPI_QUANTISERS_H

#include "tests/mpi/trial.h"

/* Collective. Sums float32 values that stand in host memory, and checks that the codec ran. */
void sum_floats(const float *input, float *output, size_t count, hvd_options options);

#endif
