/* Judges a trial's result against sums in long double and 128-bit integers. */
#ifndef TESTS_MPI_REFERENCE_H
#define TESTS_MPI_REFERENCE_H

#include "tests/mpi/trial.h"

/* Collective: each rank judges a share of the blocks, as the trial checks that all have the same
 * bytes. `stats` tells which codec's limit applies. */
void reference_check(const trial *t, const void *result, const hvd_statistics *stats);

#endif
