/* The exact kernel: every type and op, on any device.
 *
 * A team takes a chunk small enough to stay in cache or shared memory, and makes simple passes
 * over it: widen an operand, combine two, narrow the result. Passes that would change nothing are
 * skipped, so a float32 sum of two operands is a single loop. A thread meets the same elements in
 * every pass, so the passes need no barrier. */
#include "compress/items.h"
#include "compress/kernel.h"

#include <math.h>

enum { CHUNK_BYTES = TEAM_THREADS > 1 ? 16384 : 8192 };

__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;

#ifdef TARGET_CUDA
#define PASS INLINE
#else
#define PASS static __attribute__((noinline))
#endif

/* One element, in the field that suits its kind. Kinds are constants, so the rest compile away. */
typedef struct value {
    float f;
    double d;
    uint64_t u; /* sign-extended if the kind is signed */
    int128 w;
} value;

INLINE bool is_signed(element kind)
{
    return kind >= HVD_INT8 && kind <= HVD_INT64;
}

SPECIALISED value load(const void *from, unsigned i, element kind)
{
    value v = {0, 0, 0, 0};
    const any_u64 *halves = (const any_u64 *)from + (size_t)2 * i;
    switch (kind) {
    case HVD_FLOAT32: v.f = ((const any_float *)from)[i]; break;
    case HVD_FLOAT64: v.d = ((const any_double *)from)[i]; break;
    case HVD_FLOAT16: v.f = float_of_half(((const any_u16 *)from)[i]); break;
    case HVD_BFLOAT16: v.f = float_of_bfloat(((const any_u16 *)from)[i]); break;
    case HVD_INT8: v.u = (uint64_t)(int64_t)((const int8_t *)from)[i]; break;
    case HVD_INT16: v.u = (uint64_t)(int64_t)(int16_t)((const any_u16 *)from)[i]; break;
    case HVD_INT32: v.u = (uint64_t)(int64_t)(int32_t)((const any_u32 *)from)[i]; break;
    case HVD_UINT8: v.u = ((const uint8_t *)from)[i]; break;
    case HVD_UINT16: v.u = ((const any_u16 *)from)[i]; break;
    case HVD_UINT32: v.u = ((const any_u32 *)from)[i]; break;
    case ELEMENT_INT128: v.w = (int128)((uint128)halves[1] << 64 | halves[0]); break;
    default: v.u = ((const any_u64 *)from)[i]; break;
    }
    return v;
}

SPECIALISED void store(void *to, unsigned i, element kind, value v)
{
    any_u64 *halves = (any_u64 *)to + (size_t)2 * i;
    switch (kind) {
    case HVD_FLOAT32: ((any_float *)to)[i] = canonical_float(v.f); break;
    case HVD_FLOAT64: ((any_double *)to)[i] = canonical_double(v.d); break;
    case HVD_FLOAT16: ((any_u16 *)to)[i] = (uint16_t)half_of(canonical_float(v.f)); break;
    case HVD_BFLOAT16: ((any_u16 *)to)[i] = (uint16_t)bfloat_of(canonical_float(v.f)); break;
    case HVD_INT8:
    case HVD_UINT8: ((uint8_t *)to)[i] = (uint8_t)v.u; break;
    case HVD_INT16:
    case HVD_UINT16: ((any_u16 *)to)[i] = (uint16_t)v.u; break;
    case HVD_INT32:
    case HVD_UINT32: ((any_u32 *)to)[i] = (uint32_t)v.u; break;
    case ELEMENT_INT128:
        halves[0] = (uint64_t)v.w;
        halves[1] = (uint64_t)((uint128)v.w >> 64);
        break;
    default: ((any_u64 *)to)[i] = v.u; break;
    }
}

SPECIALISED bool is_below(value a, value b, element kind)
{
    if (kind == HVD_FLOAT32 || kind == HVD_FLOAT64)
        return kind == HVD_FLOAT32 ? a.f < b.f : a.d < b.d;
    return is_signed(kind) ? (int64_t)a.u < (int64_t)b.u : a.u < b.u;
}

SPECIALISED value apply(value a, value b, element kind, hvd_op op)
{
    if (op == HVD_SUM) {
        value sum = {a.f + b.f, a.d + b.d, a.u + b.u, a.w + b.w};
        return sum;
    }
    if (op == OP_AND) {
        value both = {0, 0, a.u & b.u, 0};
        return both;
    }
    if (op == HVD_PRODUCT) {
        value product = {a.f * b.f, a.d * b.d, a.u * b.u, 0};
        return product;
    }
    bool better = op == HVD_MIN ? is_below(b, a, kind) : is_below(a, b, kind);
    bool take = (int)better | (int)(b.f != b.f) | (int)(b.d != b.d);
    value chosen = {take ? b.f : a.f, take ? b.d : a.d, take ? b.u : a.u, a.w};
    return chosen;
}

/* Calls `loop` with the kind as a constant, after the other arguments. */
#define FOR_KIND(kind, loop, ...)                                      \
    do {                                                               \
        switch (kind) {                                                \
        case HVD_FLOAT32: loop(__VA_ARGS__, HVD_FLOAT32); break;       \
        case HVD_FLOAT64: loop(__VA_ARGS__, HVD_FLOAT64); break;       \
        case HVD_FLOAT16: loop(__VA_ARGS__, HVD_FLOAT16); break;       \
        case HVD_BFLOAT16: loop(__VA_ARGS__, HVD_BFLOAT16); break;     \
        case HVD_INT8: loop(__VA_ARGS__, HVD_INT8); break;             \
        case HVD_INT16: loop(__VA_ARGS__, HVD_INT16); break;           \
        case HVD_INT32: loop(__VA_ARGS__, HVD_INT32); break;           \
        case HVD_INT64: loop(__VA_ARGS__, HVD_INT64); break;           \
        case HVD_UINT16: loop(__VA_ARGS__, HVD_UINT16); break;         \
        case HVD_UINT32: loop(__VA_ARGS__, HVD_UINT32); break;         \
        case HVD_UINT64: loop(__VA_ARGS__, HVD_UINT64); break;         \
        case ELEMENT_INT128: loop(__VA_ARGS__, ELEMENT_INT128); break; \
        default: loop(__VA_ARGS__, HVD_UINT8); break;                  \
        }                                                              \
    } while (0)

/* ---- The passes ---------------------------------------------------------------------------- */

SPECIALISED void combine_loop(void *to, const void *a, const void *b, unsigned count, element kind,
                              hvd_op op)
{
    EACH_ELEMENT (i, count)
        store(to, i, kind, apply(load(a, i, kind), load(b, i, kind), kind, op));
}

SPECIALISED void combine_kind(void *to, const void *a, const void *b, unsigned count, hvd_op op,
                              element kind)
{
    if (kind == HVD_FLOAT16 || kind == HVD_BFLOAT16)
        return; /* never a wide element */
    if (op == HVD_SUM || op == HVD_AVERAGE)
        combine_loop(to, a, b, count, kind, HVD_SUM);
    else if (op == HVD_MAX || kind == ELEMENT_INT128) /* which is only ever added or copied */
        combine_loop(to, a, b, count, kind, HVD_MAX);
    else if (op == OP_AND && kind == HVD_UINT8)
        combine_loop(to, a, b, count, kind, OP_AND);
    else if (op == HVD_PRODUCT)
        combine_loop(to, a, b, count, kind, HVD_PRODUCT);
    else
        combine_loop(to, a, b, count, kind, HVD_MIN);
}

PASS void round_to_grid(void *to, const void *from, unsigned count, double grid)
{
    double per_step = 1 / grid;
    EACH_ELEMENT (i, count) {
        double x = ((const any_double *)from)[i];
        double steps = x * per_step;
        double rounded = (steps + DOUBLE_ROUNDER - DOUBLE_ROUNDER) * grid;
        uint64_t near = 0 - (uint64_t)(steps * steps < FAR_ON_GRID);
        ((any_u64 *)to)[i] = (bits_of_double(rounded) & near) | (bits_of_double(x) & ~near);
    }
}

PASS void combine(void *to, const void *a, const void *b, unsigned count, element wide, hvd_op op)
{
    FOR_KIND(wide, combine_kind, to, a, b, count, op);
}

/* Integers are widened and narrowed only for averages. */
SPECIALISED void widen_loop(void *to, const void *from, unsigned count, double scale, element wide,
                            element kind)
{
    EACH_ELEMENT (i, count) {
        value v = load(from, i, kind);
        value scaled = {v.f * (float)scale, (kind == HVD_FLOAT64 ? v.d : v.f) * scale, v.u,
                        is_signed(kind) ? (int128)(int64_t)v.u : (int128)v.u};
        store(to, i, wide, scaled);
    }
}

SPECIALISED void widen_kind(void *to, const void *from, unsigned count, double scale, element wide,
                            element kind)
{
    if (element_is_float(kind) && wide == HVD_FLOAT64)
        widen_loop(to, from, count, scale, HVD_FLOAT64, kind);
    else
        widen_loop(to, from, count, scale, element_wide(kind, HVD_AVERAGE), kind);
}

PASS void widen(void *to, const void *from, unsigned count, double scale, element wide,
                element kind)
{
    FOR_KIND(kind, widen_kind, to, from, count, scale, wide);
}

/* Without branches, so that its loop vectorises. */
SPECIALISED float saturated(double x, double reach, element kind)
{
    uint32_t bits = bits_of((float)x), size = bits & MAGNITUDE_BITS;
    bool within = (int64_t)(bits_of_double(x) << 1 >> 1) <= (int64_t)bits_of_double(reach);
    uint32_t cap = within ? bits_of(float_largest((hvd_type)kind)) : MAGNITUDE_BITS;
    return float_of((size < cap ? size : cap) | (bits & SIGN_BIT));
}

SPECIALISED void narrow_loop(void *to, const void *from, unsigned count, const exact_job *job,
                             element wide, element kind)
{
    int divisor = job->divisor;
    double scale = job->postscale;
    bool holds = kind == HVD_FLOAT64 && job->slack == DBL_MAX;
    double reach = float_largest((hvd_type)kind) + job->slack;
    EACH_ELEMENT (i, count) {
        value v = load(from, i, wide);
        double scaled = v.d / divisor * scale;
        v.d = holds && v.d - v.d == 0 && scaled - scaled != 0 ? copysign(DBL_MAX, scaled) : scaled;
        v.f =
            wide == HVD_FLOAT64 ? saturated(v.d, reach, kind) : v.f / (float)divisor * (float)scale;
        v.u = (uint64_t)(wide == ELEMENT_INT128 ? v.w / divisor : (int64_t)v.u / divisor);
        store(to, i, kind, v);
    }
}

SPECIALISED void narrow_kind(void *to, const void *from, unsigned count, const exact_job *job,
                             element kind)
{
    if (element_is_float(kind) && job->wide == HVD_FLOAT64)
        narrow_loop(to, from, count, job, HVD_FLOAT64, kind);
    else
        narrow_loop(to, from, count, job, element_wide(kind, HVD_AVERAGE), kind);
}

PASS void narrow(void *to, const void *from, unsigned count, const exact_job *job)
{
    FOR_KIND(job->output_kind, narrow_kind, to, from, count, job);
}

/* ---- The job ------------------------------------------------------------------------------- */

EVERYWHERE size_t chunk_count(const exact_job *job)
{
    return CHUNK_BYTES / element_size(job->wide);
}

/* A chunk of an operand as wide elements: in place, or else in `room`. */
INLINE const void *widened(const exact_job *job, operand x, size_t first, unsigned count,
                           void *room)
{
    const char *data = (const char *)x.data + first * element_size(x.kind);
    if (x.kind == job->wide && x.scale == 1)
        return data;
    widen(room, data, count, x.scale, job->wide, x.kind);
    return room;
}

INLINE void run_chunk(const exact_job *job, size_t index)
{
    TEAM_SHARED uint64_t total[CHUNK_BYTES / sizeof(uint64_t)];
    TEAM_SHARED uint64_t term[CHUNK_BYTES / sizeof(uint64_t)];
    size_t first = index * chunk_count(job);
    size_t left = job->count - first;
    unsigned count = (unsigned)(left < chunk_count(job) ? left : chunk_count(job));
    void *output = (char *)job->output + first * element_size(job->output_kind);
    bool narrows = job->output_kind != job->wide || job->divisor != 1 || job->postscale != 1;
    bool ends_with_others = !narrows && job->grid == 0 && !job->last.data;

    const void *sum = widened(job, job->first, first, count, total);
    operand other = job->others;
    for (int to_come = job->other_count; to_come > 0; to_come--) {
        void *to = to_come == 1 && ends_with_others ? output : total;
        combine(to, sum, widened(job, other, first, count, term), count, job->wide, job->op);
        other.data = (const char *)other.data + job->other_stride;
        sum = to;
    }
    if (job->grid != 0) {
        round_to_grid(total, sum, count, job->grid);
        sum = total;
    }
    if (job->last.data) {
        void *to = narrows ? total : output;
        combine(to, sum, widened(job, job->last, first, count, term), count, job->wide, job->op);
        sum = to;
    }
    if (narrows)
        narrow(output, sum, count, job);
    else if (!job->last.data && !(ends_with_others && job->other_count > 0))
        combine(output, sum, sum, count, job->wide, HVD_MAX); /* a copy, with NaNs made canonical */
}

EVERYWHERE size_t job_chunks(const exact_job *job)
{
    return (job->count + chunk_count(job) - 1) / chunk_count(job);
}

DEFINE_CHAINED_KERNEL(exact, exact_job, run_chunk, job_chunks)

#ifdef TARGET_SCALAR
DECLARE_KERNELS(exact_kernel, exact);
exact_kernel *const exact_kernels[LANE_SETS] = KERNELS(exact);
#endif
