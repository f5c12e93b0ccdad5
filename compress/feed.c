/* The feed kernel: brings momentum and the residual into a node's contribution. */
#include "compress/kernel.h"

#include <hvd/lanes/bits.h>

enum { CHUNK = 8192 };

#ifdef TARGET_CUDA
#define SPECIALISED INLINE
#else
#define SPECIALISED EVERYWHERE
#endif

SPECIALISED double get(const void *from, size_t i, bool doubles)
{
    return doubles ? ((const any_double *)from)[i] : ((const any_float *)from)[i];
}

SPECIALISED void put(void *to, size_t i, bool doubles, double x)
{
    if (doubles)
        ((any_double *)to)[i] = x;
    else
        ((any_float *)to)[i] = (float)x;
}

SPECIALISED double within(double x, bool doubles)
{
    double largest = doubles ? DBL_MAX : FLT_MAX;
    x = x < largest ? x : largest;
    return x > -largest ? x : -largest;
}

/* Most calls just add float32s. That gives the bytes of feed_loop without its conversions, which
 * take longer than the memory does. */
SPECIALISED void add_loop(const feed_job *job, size_t first, size_t end, bool carries)
{
    const any_float *own = (const any_float *)job->own;
    const any_float *residual = (const any_float *)job->by.residual;
    any_u32 *output = (any_u32 *)job->output;
    INDEPENDENT for (size_t i = first + team_thread(); i < end; i += TEAM_THREADS)
    {
        uint32_t sum = bits_of(carries ? own[i] + residual[i] : own[i]);
        bool finite = (bits_of(own[i]) & MAGNITUDE_BITS) < INFINITY_BITS;
        bool overflows = (sum & MAGNITUDE_BITS) == INFINITY_BITS;
        output[i] = sum - ((uint32_t)finite & (uint32_t)overflows); /* to the largest float */
    }
}

/* The arithmetic is in float64 for all types. */
SPECIALISED void feed_loop(const feed_job *job, size_t first, size_t end, bool wide, bool doubles,
                           bool moves, bool carries, bool leaves)
{
    const feeding by = job->by;
    const void *own = job->own;
    void *output = job->output;
    double grid = job->grid;
    INDEPENDENT for (size_t i = first + team_thread(); i < end; i += TEAM_THREADS)
    {
        double x = get(own, i, wide);
        bool finite = x - x == 0;
        double y = x;
        if (moves) {
            double old = within(get(by.momentum, i, doubles) * by.momentum_carry, doubles);
            double m = within(by.decay * old + x, doubles);
            put(by.momentum, i, doubles, finite ? m : old);
            y = by.nesterov ? within(x + by.decay * m, doubles) : m;
        }
        if (carries)
            y += get(by.residual, i, doubles) * by.residual_carry;
        y = finite ? within(y, wide) : x;
        if (leaves) {
            double steps = y / grid;
            bool near = steps * steps < 0x1p102; /* never with a grid of 0 */
            double sent = near ? (steps + DOUBLE_ROUNDER - DOUBLE_ROUNDER) * grid : y;
            put(by.residual, i, doubles, near ? within(y - sent, doubles) : 0);
            y = sent;
        }
        put(output, i, wide, y);
    }
}

INLINE void feed_chunk(const feed_job *job, size_t index)
{
    size_t first = index * CHUNK;
    size_t end = job->count - first < CHUNK ? job->count : first + CHUNK;
    bool wide = job->wide == HVD_FLOAT64;
    bool moves = job->by.momentum;
    bool carries = job->by.residual && job->by.residual_carry != 0;
    bool leaves = job->by.residual && job->by.residual != job->output;
    /* What most calls do gets loops without branches, which vectorise. */
    if (wide || leaves || (moves && !carries))
        feed_loop(job, first, end, wide, job->kind == HVD_FLOAT64, moves, carries, leaves);
    else if (moves)
        feed_loop(job, first, end, false, false, true, true, false);
    else if (!carries)
        add_loop(job, first, end, false);
    else if (job->by.residual_carry == 1)
        add_loop(job, first, end, true);
    else
        feed_loop(job, first, end, false, false, false, true, false);
}

EVERYWHERE size_t job_chunks(const feed_job *job)
{
    return (job->count + CHUNK - 1) / CHUNK;
}

DEFINE_CHAINED_KERNEL(feed, feed_job, feed_chunk, job_chunks)

#ifdef TARGET_SCALAR
DECLARE_KERNELS(feed_kernel, feed);
feed_kernel *const feed_kernels[LANE_SETS] = KERNELS(feed);
#endif
