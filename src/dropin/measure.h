/* What observing and auditing share: a call timed in Halved or in MPI, and two results compared. */
#ifndef DROPIN_MEASURE_H
#define DROPIN_MEASURE_H

#include "src/dropin/flat_call.h"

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
    outcome delivered;        /* of the run whose result the program got */
    const char *skipped;      /* why it was not compared, or NULL */
    double comparing_seconds; /* that the program would not have spent otherwise */
    int count;
    comparison compared[MAX_OBSERVED + 1];
} call_record;

/* A barrier, so that the wait for late ranks is not timed. */
hvd_status meet_before_timing(communicator *c);

/* Each makes the call to its end, and times it. MPI works on the program's own buffers. */
hvd_status measure_mpi(communicator *c, const mpi_call *m, outcome *out);
hvd_status measure_halved(communicator *c, const flat_call *f, outcome *out);

/* Puts in the output what the program would get without Halved: MPI's result. Where the options
 * ask for what MPI cannot do, it is Halved's exact one. They must be of full size, and not NULL. */
hvd_status measure_reference(communicator *c, const flat_call *f, outcome *out);

/* Makes a trial of a call: the same call, but on an input that outlasts the reference, and with an
 * output of its own. If any rank cannot compare results, all ranks get the reason in `skipped`.
 * This is collective, and synchronises the ranks as a barrier does. */
hvd_status trial_open(communicator *c, const flat_call *f, flat_call *trial, const char **skipped);
/* Call this whatever trial_open has returned. */
void trial_close(const communicator *c, flat_call *trial);

deviation measure_deviation(const void *result, const void *reference, size_t count, hvd_type type);
/* Of a trial's output from the call's own. */
deviation trial_deviation(const flat_call *trial, const flat_call *f);

#endif
