/* What a codec's kernel is asked to do, on any device.
 *
 * Apart from types.h and cxx.h, the headers in this folder are for a codec's own source file, and
 * so their names have no prefix. A block is 128 values, and a group is a run of blocks that a codec
 * encodes together. A lane set is one way to run 32 lanes: a codec's source is compiled once per
 * lane set.
 */
#ifndef HVD_JOB_H
#define HVD_JOB_H

#include <hvd_codec.h>
#include <stdbool.h>

#ifdef __CUDACC__
#define EVERYWHERE static __host__ __device__ __forceinline__
#else
#define EVERYWHERE static inline __attribute__((always_inline, unused))
#endif

enum {
    BLOCK = HVD_BLOCK,
    GROUP_BLOCKS = 480, /* the most for which a q8 group fits one eager TCP message */
    GROUP_ALIGN = 16,
    GROUP_PREFIX = 16 /* the driver's bytes ahead of each encoded group */
};

/* These number a codec's kernels, so a new one goes at the end. */
typedef enum lane_set {
    LANES_SCALAR = 0,
    LANES_AVX2 = 1,
    LANES_AVX512 = 2,
    LANES_NEON = 3,
    LANES_CUDA = 4,
    LANE_SETS
} lane_set;

/* What may truly be too large for its type. Whatever else is, is so through the codec's noise or
 * through feedback, and is held at the largest finite value. */
typedef enum overflow_risk {
    NO_OVERFLOW = 0,
    SUM_MAY_OVERFLOW,   /* where it is made in a residual; scaled, it fits the output */
    RESULT_MAY_OVERFLOW /* that too */
} overflow_risk;

/* Encoded groups, one after another. */
typedef struct encoding {
    uint8_t *data;   /* NULL if absent */
    uint32_t stride; /* bytes of a full group, with its prefix */
    uint32_t seed;   /* its sender's */
    int terms;       /* how many nodes' data have been added up in it */
} encoding;

/* Each group goes through as many of these as the job has buffers for:
 *     sum = own + decode(incoming)
 *     outgoing = encode(sum)
 *     output = decode(outgoing, or else incoming) * scale
 * With `feedback`, `own` is the residual. The sum is then made in it, and what is left there after
 * encoding is sum - decode(outgoing), or zero where that is not finite. Otherwise a sum with
 * `incoming` is made in `sum`. New fields go at the end. */
typedef struct hvd_codec_job {
    const struct hvd_codec_job *next; /* for the same launch, or NULL */
    hvd_parameters parameters;
    size_t blocks, group_blocks;
    size_t first_block; /* position in the call */
    uint32_t call_seed; /* the same for all senders */
    const void *shared; /* what the codec's earlier rounds have left for it */

    const void *own; /* equal to `sum`, it is the sum that an earlier job left there */
    hvd_type own_type;
    bool feedback;
    void *momentum; /* laid out as the residual is; NULL if there is none */
    void *sum;      /* 4 bytes a value; with no `outgoing`, and 4 a group */
    encoding incoming, outgoing;
    void *output;
    hvd_type type;
    double scale;
    uint32_t own_seed;  /* this node's, even where `outgoing` is a result and has nobody's */
    uint32_t use;       /* how many calls this name has made before; unnamed calls count together */
    overflow_risk risk; /* `type` and `scale` go with it, even where there is no `output` */
} codec_job;

EVERYWHERE size_t job_groups(const codec_job *job)
{
    return (job->blocks + job->group_blocks - 1) / job->group_blocks;
}

#endif
