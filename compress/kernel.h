/* The work that the library's kernels do, described once for every device. */
#ifndef COMPRESS_KERNEL_H
#define COMPRESS_KERNEL_H

#include <hvd/job.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Lane sets ----------------------------------------------------------------------------- */

const char *lane_set_name(lane_set set);
/* Whether this build has the set and this CPU can run it. False for LANES_CUDA. */
bool lane_set_runs_here(lane_set set);
lane_set lane_set_best(void);

/* Those that run here, slowest first. */
#define EACH_HOST_LANE_SET(set)                                   \
    for (lane_set set = LANES_SCALAR; (set) < LANE_SETS; (set)++) \
        if (lane_set_runs_here(set))

/* ---- Elements ------------------------------------------------------------------------------ */

/* How an element is stored: an hvd_type, or this, in which 64-bit integers are averaged. */
typedef int element;
enum { ELEMENT_INT128 = HVD_BOOL + 1 };

const char *element_name(element kind);

/* Bit by bit, on HVD_UINT8. For codecs' rounds. */
#define OP_AND ((hvd_op)7)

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

/* ---- Exact reduction ----------------------------------------------------------------------- */

typedef struct operand {
    const void *data; /* NULL if absent */
    element kind;
    double scale;
} operand;

/* output = first op others[0] op ... op last, each scaled and taken in the `wide` element.
 * That is element_wide, or float64 for any float. HVD_BOOL counts as HVD_UINT8 here. */
typedef struct exact_job {
    const struct exact_job *next;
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
    double grid; /* a power of 2 or 0: what comes before `last` is rounded to a multiple of it */
    /* With float64 as `wide`: a finite value that overflows the output by no more than this, which
     * a codec may have added, becomes the largest one. With DBL_MAX, any does. */
    double slack;
} exact_job;

/* A job that leaves its result wide, with no operands yet. */
static inline exact_job exact_job_for(size_t count, hvd_op op, element wide, void *output)
{
    operand none = {NULL, wide, 1};
    exact_job job = {NULL, count, op, wide, none, none, none, 0, 0, output, wide, 1, 1, 0, 0};
    return job;
}

/* ---- Feeding ------------------------------------------------------------------------------- */

/* A rank's state for one name. Each stored value counts as itself times its carry. */
typedef struct feeding {
    void *residual, *momentum; /* either may be NULL */
    double residual_carry;     /* 0 leaves it unread */
    double momentum_carry;
    double decay;
    bool nesterov;
} feeding;

/*     m = decay * m + own                                      where `own` is finite
 *     output = (own + decay * m, or m if not Nesterov's) + residual       which saturates
 * If the output is not the residual itself, it is rounded to a multiple of `grid`, unless that is
 * 0, and the residual becomes what the rounding has dropped. */
typedef struct feed_job {
    const struct feed_job *next;
    size_t count;
    feeding by;
    element kind; /* of the state: float32 or float64 */
    element wide; /* of `own` and the output: the same, or float64 */
    const void *own;
    void *output;
    double grid;
    /* If not 0, the residual is only read, and nothing is rounded. The job leaves out this share of
     * it, or with `takes_deferred`, all but this share. */
    float deferred;
    bool takes_deferred;
} feed_job;

/* ---- Copies -------------------------------------------------------------------------------- */

typedef struct copy_job {
    const struct copy_job *next;
    void *to;
    const void *from;
    size_t bytes;
} copy_job;

/* ---- Packers ------------------------------------------------------------------------------- */

enum { PACKED_BLOCKS = 2048, FORM_RAW = 0 };

typedef struct packing_job {
    bool unpacks;
    hvd_type type;
    size_t count; /* at most PACKED_BLOCKS blocks */
    double grid;  /* that the values were rounded to, or 0; unpacking reads it from the message */
    void *values;
    uint8_t *packed; /* opens with its size in bytes, as a uint32_t */
} packing_job;

/* A packed message is at most this much larger than its values. */
EVERYWHERE size_t packed_header_bytes(size_t count)
{
    return sizeof(uint32_t) * (2 + (count / BLOCK + 1) / 2);
}

/* ---- Kernels ------------------------------------------------------------------------------- */

/* Host kernels run at once and return 0. CUDA kernels are queued on `stream`, and return the
 * launch's cudaError_t. */
typedef int exact_kernel(const exact_job *job, void *stream);
typedef int feed_kernel(const feed_job *job, void *stream);
typedef int copy_kernel(const copy_job *job, void *stream);
typedef int packing_kernel(const packing_job *job, void *stream);
typedef int any_kernel(const void *job, void *stream);

extern exact_kernel *const exact_kernels[LANE_SETS];
extern feed_kernel *const feed_kernels[LANE_SETS];
extern copy_kernel *const copy_kernels[LANE_SETS];

/* All lane sets give the same bytes, so on the host a slower one can stand in for one not built. */
static inline void kernel_run_on_host(any_kernel *const *builds, lane_set lanes, const void *job)
{
    if (lanes == LANES_AVX512 && !builds[lanes])
        lanes = LANES_AVX2;
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): plain C is always built
    builds[builds[lanes] ? lanes : LANES_SCALAR](job, NULL);
}

#ifdef __cplusplus
}
#endif

#endif
