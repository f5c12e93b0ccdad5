/* What observing and auditing share: a call timed in Halved or in MPI, and two results compared. */
#ifndef DROPIN_LEDGER_MEASURE_H
#define DROPIN_LEDGER_MEASURE_H

#include "src/dropin/ledger.h"

/* How one call went on this rank. */
typedef struct outcome {
    double seconds;
    uint64_t wire_bytes;
    char codec[CODEC_NAME]; /* the one that ran, or empty */
    const char *bypassed;   /* why a permitted codec did not, or NULL */
} outcome;

/* How far one result is from the reference. */
typedef struct deviation {
    double nmse;    /* |result - reference|^2 / |reference|^2 */
    double largest; /* of any element; infinite where only one of the two is finite */
    double peak;    /* the reference's largest finite magnitude */
    double error_norm, reference_norm; /* Euclidean */
} deviation;

typedef struct comparison {
    char codec[CODEC_NAME]; /* the one asked for */
    outcome halved;
    double reference_seconds;
    deviation error;
} comparison;

/* All that came of one of the program's calls. */
typedef struct examination {
    outcome kept;        /* of the run whose result the program got */
    const char *skipped; /* why it was not compared, or NULL */
    int count;
    comparison compared[MAX_OBSERVED + 1];
} examination;

static inline size_t taken_bytes(const taken_call *taken)
{
    return taken->count * element_size(taken->type);
}

/* Each makes the call, and times it. */
hvd_status measure_mpi(communicator *c, const taken_call *taken, outcome *out);
hvd_status measure_halved(communicator *c, const taken_call *taken, outcome *out);

/* The result that the program would get without Halved: MPI's. Where the options ask for what MPI
 * cannot do, it is Halved's exact one. The options are this version's, and not NULL. */
hvd_status measure_reference(communicator *c, const taken_call *taken, outcome *out);

/* Room to run a call again. */
typedef struct rerun {
    const void *input; /* outlasts the call: a copy, if that is in place */
    void *copy, *spare;
} rerun;

/* Collective, and ends as a barrier does. `copy` is made for a call in place, and `spare` if it is
 * asked for. If any rank cannot compare, all get `skipped`. Needs rerun_close in every case. */
hvd_status rerun_open(communicator *c, const taken_call *taken, bool spare, rerun *out,
                      const char **skipped);
void rerun_close(rerun *room);

deviation measure_deviation(const taken_call *taken, const void *result, const void *reference);

#endif
