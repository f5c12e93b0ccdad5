/* A trial is one allreduce with everything checked that can be: the status, the result against a
 * reference, equal bytes on all ranks, the input and the bytes around both buffers. */
#ifndef TESTS_MPI_TRIAL_H
#define TESTS_MPI_TRIAL_H

#include "tests/mpi/library.h"
#include "tests/mpi/memory.h"
#include "tests/mpi/suite.h"
#include "tests/mpi/values.h"
#include "tests/mpi/world.h"

#include <hvd_codec.h>
#include <string.h>

typedef struct trial trial;

/* Inputs are pure functions, so any rank can work out the right result alone. */
typedef long double trial_data(const trial *t, int rank, size_t index);

/* Zero means default: an exact float32 sum of `typical` data, out of place, that succeeds. */
struct trial {
    size_t count;
    hvd_type type;
    hvd_op op;
    long double parameter; /* for `data` */
    hvd_options options;   /* without its size */
    size_t offset;         /* bytes by which both buffers miss their alignment */

    trial_data *data;
    uint64_t seed;

    /* Stands in for trial_call, to do something else or something more. */
    hvd_status (*call)(const trial *t, void *input, void *output);

    double limit_times; /* multiplies its codec's limit, unless it is 0 */
    hvd_status status;  /* an error must leave the output as it was */
    bool in_place;
    bool no_rounding;    /* the result must equal the reference */
    bool keeps_zeros;    /* what is zero on every rank must come out as zero */
    bool must_be_faulty; /* the result must break its codec's limit */
};

typedef struct outcome {
    uint64_t digest;      /* of the result's bytes */
    uint64_t wire_bytes;  /* of this call, over all ranks */
    hvd_statistics stats; /* after the call */
} outcome;

/* Collective. */
outcome trial_run(trial t);

hvd_status trial_call(const trial *t, void *input, void *output);

/* Collective. A small trial that shows the library to be in working order. */
void check_usable(void);

/* What suits the type and op: floats like gradients, whose blocks vary in energy; factors near 1;
 * integers over their whole range. */
trial_data typical;
/* `parameter` everywhere. */
trial_data constant;

/* Every family, with each parameter that takes a path of its own. Some need a name. */
enum { SAMPLE_CODECS = 33 };
extern const char *const sample_codecs[SAMPLE_CODECS];

/* Whether it runs on this float type. */
static inline bool codec_takes(const char *name, hvd_type type)
{
    return type == HVD_FLOAT64 || strcmp(name, "fp32") != 0;
}

/* The algorithms that can be forced, and their names in hvd_stats. */
enum { FIRST_SCHEDULE = HVD_ALGORITHM_RING, ALGORITHMS = HVD_ALGORITHM_TWO_LEVEL + 1 };
extern const char *const algorithm_names[ALGORITHMS];

#endif
