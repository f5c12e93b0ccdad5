/* What observing and auditing share: a call timed in Halved or in MPI, and two results compared. */
#ifndef DROPIN_MEASURE_H
#define DROPIN_MEASURE_H

#include "src/dropin/sum_call.h"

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

/* What was measured of one of the program's calls. */
typedef struct call_record {
    outcome delivered;   /* of the run whose result the program got */
    const char *skipped; /* why it was not compared, or NULL */
    int count;
    comparison compared[MAX_OBSERVED + 1];
} call_record;

/* A barrier, so that the wait for late ranks is not timed. */
hvd_status meet_before_timing(communicator *c);

/* Each makes the call, and times it. */
hvd_status measure_mpi(communicator *c, const sum_call *sum, outcome *out);
hvd_status measure_halved(communicator *c, const sum_call *sum, outcome *out);

/* The result that the program would get without Halved: MPI's. Where the options ask for what MPI
 * cannot do, it is Halved's exact one. The options must be of full size, and not NULL. */
hvd_status measure_reference(communicator *c, const sum_call *sum, outcome *out);

/* The buffers for running a call again. */
typedef struct rerun {
    const void *input; /* still valid after the call, so a copy if the call is in place */
    void *copy, *spare;
} rerun;

/* Allocates `copy` for a call in place, and `spare` if it is asked for. If any rank cannot compare
 * results, all ranks get the reason in `skipped`. This is collective, and synchronises the ranks as
 * a barrier does. Call rerun_close whatever it returns. */
hvd_status rerun_open(communicator *c, const sum_call *sum, bool spare, rerun *out,
                      const char **skipped);
void rerun_close(rerun *room);

deviation measure_deviation(const sum_call *sum, const void *result, const void *reference);

#endif
