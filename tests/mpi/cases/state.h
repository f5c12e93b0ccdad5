/* For the cases on codec state: steps that can be taken again, and a view of what they leave. */
#ifndef TESTS_MPI_CASES_STATE_H
#define TESTS_MPI_CASES_STATE_H

#include "tests/mpi/trial.h"

/* Collective. Sums steps first .. end - 1, where step s has the trial's seed plus s, and returns a
 * digest of the results. `owed` may be NULL; it gains all ranks' inputs, less the results. */
uint64_t steps_run(trial t, int first, int end, double *owed);

/* Collective. One step in which all inputs are zero; free() the results. */
double *steps_coast(trial t);

/* Collective. Checks that the residuals add up to `owed` times `factor`, and clears them. */
void check_owed(trial t, const double *owed, double factor);

/* A tensor of each kind of state; the last has no name. */
size_t model_tensors(void);
trial model_tensor(size_t index);
uint64_t model_run(int first, int end);

hvd_statistics stats_of(const char *name);

typedef struct bytes {
    unsigned char *data;
    size_t size;
} bytes;

/* This rank's export. */
bytes snapshot(void);
/* Of a file. */
bytes contents(const char *of);
/* Checks that `now` equals `before`, and frees `now`. */
void check_same(bytes now, bytes before);

#endif
