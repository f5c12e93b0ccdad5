/* The feed kernel: brings momentum and the residual into a node's contribution. */
#include "compress/items.h"
#include "compress/kernel.h"

#include <math.h>

enum { CHUNK = 8192 };

SPECIALISED double within(double x, bool doubles)
{
    double largest = doubles ? DBL_MAX : FLT_MAX;
    x = x < largest ? x : largest;
    return x > -largest ? x : -largest;
}

/* For the result of an operation on finite values. */
SPECIALISED float saturated(float x)
{
    return float_of(bits_of(x) - ((bits_of(x) & MAGNITUDE_BITS) == INFINITY_BITS));
}

SPECIALISED uint32_t chosen(uint32_t mask, float yes, float no)
{
    return (mask & bits_of(yes)) | (~mask & bits_of(no));
}

SPECIALISED float carried(float stored, double carry, bool rescales)
{
    return rescales ? (float)within(stored * carry, false) : stored;
}

/* The share of a stored value that a job takes. A share of a denormal could round back to it for
 * ever, so none of one is deferred. */
SPECIALISED float share_taken(const feed_job *job, bool denormal)
{
    float deferred = denormal ? 0 : job->deferred;
    return job->takes_deferred ? deferred : 1 - deferred;
}

/* What most calls do. It keeps to float32, since conversions take longer than the memory does, and
 * has no branches, so that it vectorises. */
SPECIALISED void float_loop(const feed_job *job, size_t first, size_t end, bool moves, bool carries,
                            bool rescales)
{
    const any_float *own = (const any_float *)job->own;
    const any_float *residual = (const any_float *)job->by.residual;
    any_u32 *momentum = (any_u32 *)job->by.momentum;
    any_u32 *output = (any_u32 *)job->output;
    float decay = (float)job->by.decay;
    float usual_share = share_taken(job, false), denormal_share = share_taken(job, true);
    uint32_t nesterov = -(uint32_t)job->by.nesterov;
    INDEPENDENT EACH_IN_TEAM (i, first, end)
    {
        float x = own[i];
        float y = x;
        uint32_t finite = -(uint32_t)((bits_of(x) & MAGNITUDE_BITS) < INFINITY_BITS);
        if (moves) {
            float old = carried(float_of(momentum[i]), job->by.momentum_carry, rescales);
            float m = saturated(decay * old + x);
            momentum[i] = chosen(finite, m, old);
            y = float_of(chosen(nesterov, saturated(x + decay * m), m));
        }
        if (carries) {
            float old = carried(residual[i], job->by.residual_carry, rescales);
            uint32_t normal = -(uint32_t)((bits_of(residual[i]) & INFINITY_BITS) != 0);
            y = saturated(y + old * float_of(chosen(normal, usual_share, denormal_share)));
        }
        output[i] = chosen(finite, y, x);
    }
}

/* Any call, in float64. */
SPECIALISED void double_loop(const feed_job *job, size_t first, size_t end, bool moves,
                             bool carries, bool leaves)
{
    const feeding by = job->by;
    const void *own = job->own;
    void *output = job->output;
    double grid = job->grid;
    bool wide = job->wide == HVD_FLOAT64;
    bool doubles = job->kind == HVD_FLOAT64;
    double least = doubles ? DBL_MIN : FLT_MIN;
    double usual_share = share_taken(job, false), denormal_share = share_taken(job, true);
    INDEPENDENT EACH_IN_TEAM (i, first, end)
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
        if (carries) {
            double old = get(by.residual, i, doubles);
            y += old * by.residual_carry * (fabs(old) < least ? denormal_share : usual_share);
        }
        y = finite ? within(y, wide) : x;
        if (leaves) {
            double steps = y / grid;
            bool near = steps * steps < FAR_ON_GRID; /* never with a grid of 0 */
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
    bool moves = job->by.momentum;
    bool carries = job->by.residual && job->by.residual_carry != 0;
    bool leaves = job->by.residual && job->by.residual != job->output && job->deferred == 0;
    bool rescales =
        (moves && job->by.momentum_carry != 1) || (carries && job->by.residual_carry != 1);
    if (job->wide == HVD_FLOAT64 || leaves)
        double_loop(job, first, end, moves, carries, leaves);
    else if (rescales)
        float_loop(job, first, end, moves, carries, true);
    else if (moves && carries)
        float_loop(job, first, end, true, true, false);
    else if (moves)
        float_loop(job, first, end, true, false, false);
    else if (carries)
        float_loop(job, first, end, false, true, false);
    else
        float_loop(job, first, end, false, false, false);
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
