/* A series is many sums under one name. It checks that every rank gets the same bytes each time,
 * and that nothing is lost: at its end an exact call fetches the residuals, and all outputs
 * together must equal all inputs. */
#ifndef TESTS_MPI_SERIES_H
#define TESTS_MPI_SERIES_H

#include "tests/mpi/trial.h"

typedef struct series {
    trial each; /* count, type, op, options, data and in_place; step s has its seed plus s */
    int steps;
    double momentum; /* Nesterov's, as the codec string states it */
    /* May change the options ahead of a step, or be NULL. */
    void (*vary)(int step, hvd_options *options);
} series;

typedef struct series_outcome {
    uint64_t digest;      /* of all results' bytes */
    uint64_t wire_bytes;  /* of all steps, over all ranks */
    hvd_statistics stats; /* after the last step */
    double left_over;     /* the residuals' energy, relative to that of one step's sum */
} series_outcome;

/* Collective. */
series_outcome series_run(series s);

#endif
