/* The sketch kernel. A row of values goes to consecutive buckets from a random one on, which keeps
 * memory in order, and gives every device one order of additions. */
#include "compress/sketch.h"

#include "compress/items.h"

#include <hvd/lanes/lanes.h>

SPECIALISED double result_at(const void *result, size_t i, hvd_type type)
{
    if (type == HVD_FLOAT16)
        return float_of_half(((const any_u16 *)result)[i]);
    if (type == HVD_BFLOAT16)
        return float_of_bfloat(((const any_u16 *)result)[i]);
    return get(result, i, type == HVD_FLOAT64);
}

/* Adds `count` elements from `first` on. */
SPECIALISED void add_run(const sketch_job *job, size_t first, unsigned count, uint32_t signs,
                         double *buckets, hvd_type type)
{
    double *of_error = buckets + OF_ERROR * SKETCH_BUCKETS;
    double *of_sum = buckets + OF_SUM * SKETCH_BUCKETS;
    EACH_ELEMENT (i, count) {
        double term = get(job->terms, first + i, type == HVD_FLOAT64);
        double part = result_at(job->result, first + i, type) * job->share;
        uint64_t sign = (uint64_t)(scramble(signs + i) >> 31) << 63;
        uint64_t finite =
            0 - (uint64_t)((int64_t)(bits_of_double(part) << 1 >> 1) < DOUBLE_INFINITY_BITS);
        of_error[i] += double_of((bits_of_double(term - part) ^ sign) & finite);
        of_sum[i] += double_of((bits_of_double(term) ^ sign) & finite);
    }
}

SPECIALISED void add_row(const sketch_job *job, size_t row, double *buckets, hvd_type type)
{
    size_t left = job->count - row;
    unsigned count = (unsigned)(left < SKETCH_BUCKETS ? left : (size_t)SKETCH_BUCKETS);
    uint32_t position = (uint32_t)((job->first + row) / BLOCK);
    uint32_t signs = random_bits(job->seed, position, 0);
    unsigned start = random_bits(job->seed, position, 1) % SKETCH_BUCKETS;
    unsigned fit = count < SKETCH_BUCKETS - start ? count : SKETCH_BUCKETS - start;
    add_run(job, row, fit, signs, buckets + start, type);
    add_run(job, row + fit, count - fit, signs + fit, buckets, type);
}

INLINE void sketch_chunk(const sketch_job *job, size_t index)
{
    TEAM_SHARED double buckets[ALL_BUCKETS];
    EACH_ELEMENT (i, ALL_BUCKETS)
        buckets[i] = 0;
    size_t first = index * SKETCH_CHUNK;
    for (size_t row = first; row < job->count && row < first + SKETCH_CHUNK;
         row += SKETCH_BUCKETS) {
        team_sync();
        switch (job->type) {
        case HVD_FLOAT16: add_row(job, row, buckets, HVD_FLOAT16); break;
        case HVD_BFLOAT16: add_row(job, row, buckets, HVD_BFLOAT16); break;
        case HVD_FLOAT64: add_row(job, row, buckets, HVD_FLOAT64); break;
        default: add_row(job, row, buckets, HVD_FLOAT32); break;
        }
    }
    team_sync();
    EACH_ELEMENT (i, ALL_BUCKETS)
        job->buckets[index * ALL_BUCKETS + i] = buckets[i];
}

EVERYWHERE size_t job_chunks(const sketch_job *job)
{
    return sketch_chunks(job->count);
}

DEFINE_KERNEL(sketch, sketch_job, sketch_chunk, job_chunks)

#ifdef TARGET_SCALAR
DECLARE_KERNELS(sketch_kernel, sketch);
sketch_kernel *const sketch_kernels[LANE_SETS] = KERNELS(sketch);
#endif
