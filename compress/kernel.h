/* The work that kernels do, described once for every device.
 *
 * A block is 128 values, and a group is a run of blocks that a codec encodes together. A lane set
 * is one way to run 32 lanes: each kernel source is compiled once per lane set. */
#ifndef COMPRESS_KERNEL_H
#define COMPRESS_KERNEL_H

#include <hvd_codec.h>
#include <stdbool.h>

#ifdef __CUDACC__
#define EVERYWHERE static __host__ __device__ __forceinline__
#else
#define EVERYWHERE static inline __attribute__((always_inline, unused))
#endif

#ifdef __cplusplus
extern "C" {
#endif

enum {
    BLOCK = HVD_BLOCK,
    GROUP_BLOCKS = 480, /* the most for which a q8 group fits one eager TCP message */
    GROUP_ALIGN = 16,
    GROUP_PREFIX = 16 /* the driver's bytes ahead of each encoded group */
};

typedef enum lane_set { LANES_SCALAR, LANES_AVX2, LANES_CUDA, LANE_SETS } lane_set;

const char *lane_set_name(lane_set set);
/* Whether this build has the set and this CPU can run it. False for LANES_CUDA. */
bool lane_set_runs_here(lane_set set);
lane_set lane_set_best(void);

/* ---- Exact reduction ----------------------------------------------------------------------- */

/* How an element is stored: an hvd_type, or this, in which 64-bit integers are averaged. */
typedef int element;
enum { ELEMENT_INT128 = HVD_BOOL + 1 };

const char *element_name(element kind);

EVERYWHERE bool element_is_float(element kind)
{
    return kind <= HVD_BFLOAT16;
}

EVERYWHERE size_t element_size(element kind)
{
    switch (kind) {
    case HVD_INT8:
    case HVD_UINT8:
    case HVD_BOOL: return 1;
    case HVD_FLOAT16:
    case HVD_BFLOAT16:
    case HVD_INT16:
    case HVD_UINT16: return 2;
    case HVD_FLOAT32:
    case HVD_INT32:
    case HVD_UINT32: return 4;
    case ELEMENT_INT128: return 16;
    default: return 8;
    }
}

/* The element in which partial results of `op` are kept. */
EVERYWHERE element element_wide(element kind, hvd_op op)
{
    if (element_is_float(kind))
        return kind == HVD_FLOAT64 ? HVD_FLOAT64 : HVD_FLOAT32;
    if (op != HVD_AVERAGE)
        return kind;
    return element_size(kind) < 8 ? (element)HVD_INT64 : (element)ELEMENT_INT128;
}

typedef struct operand {
    const void *data; /* NULL if absent */
    element kind;
    double scale;
} operand;

/* output = first op others[0] op ... op last, each scaled and taken in the `wide` element.
 * That is element_wide, or float64 for any float, and then the output saturates. HVD_BOOL counts as
 * HVD_UINT8 here. */
typedef struct exact_job {
    size_t count;
    hvd_op op;
    element wide;
    operand first, others, last;
    int other_count;
    size_t other_stride; /* bytes */
    void *output;        /* may be any operand of its own element size */
    element output_kind;
    int divisor; /* the output is divided by this, then multiplied by postscale */
    double postscale;
    double
        grid; /* if not 0, what comes before `last` is rounded to a multiple of this power of 2 */
} exact_job;

/* A job that leaves its result wide, with no operands yet. */
static inline exact_job exact_job_for(size_t count, hvd_op op, element wide, void *output)
{
    operand none = {NULL, wide, 1};
    exact_job job = {count, op, wide, none, none, none, 0, 0, output, wide, 1, 1, 0};
    return job;
}

/* ---- Codecs -------------------------------------------------------------------------------- */

typedef struct codec_parameters {
    double value;
} codec_parameters;

/* Each group goes through as many of these as the job has buffers for:
 *     sum = own + decode(incoming)      `own` alone needs no `sum` buffer
 *     outgoing = encode(sum)
 *     output = decode(outgoing, or else incoming) * scale */
typedef struct codec_job {
    codec_parameters parameters;
    size_t blocks, group_blocks;
    size_t group_stride; /* encoded bytes of a full group, with its prefix */
    size_t first_block;  /* position in the call, for random draws */
    const float *shared; /* the result of the codec's opening rounds */

    const void *own; /* equal to `sum`, it is the sum that an earlier job left there */
    hvd_type own_type;
    const uint8_t *incoming;
    uint32_t incoming_seed;
    void *sum; /* 4 bytes a value; with no `outgoing`, and 4 a group */
    uint8_t *outgoing;
    uint32_t outgoing_seed;
    void *output;
    hvd_type type;
    double scale;
} codec_job;

/* ---- Packers ------------------------------------------------------------------------------- */

enum { PACKED_BLOCKS = 2048, FORM_RAW = 0 };

typedef struct packing_job {
    bool unpacks;
    hvd_type type;
    size_t count; /* at most PACKED_BLOCKS blocks */
    double grid;  /* that the values were rounded to, or 0 */
    void *values;
    uint8_t *packed; /* opens with its size in bytes, as a uint32_t */
} packing_job;

/* A packed message is at most this much larger than its values. */
EVERYWHERE size_t packed_header_bytes(size_t count)
{
    return sizeof(uint32_t) * (1 + (count / BLOCK + 1) / 2);
}

/* Host kernels run at once and return 0. CUDA kernels are queued on `stream`, and return the
 * launch's cudaError_t. */
typedef int exact_kernel(const exact_job *job, void *stream);
typedef int codec_kernel(const codec_job *job, void *stream);
typedef int packing_kernel(const packing_job *job, void *stream);

extern exact_kernel *const exact_kernels[LANE_SETS];

#ifdef __cplusplus
}
#endif

#endif
