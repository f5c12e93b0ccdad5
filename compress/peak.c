/* The peak kernel. Magnitudes are compared as integers, so that its loops vectorise. */
#include "compress/peak.h"

#include "compress/team.h"

/* The largest finite magnitude among a thread's values; *faulty says if there are others. */
INLINE double peak_of_floats(const any_u32 *values, size_t first, size_t end, bool *faulty)
{
    int32_t peak = 0, worst = 0;
    EACH_IN_TEAM (i, first, end) {
        int32_t size = (int32_t)(values[i] & MAGNITUDE_BITS);
        int32_t finite = size & -(int32_t)(size < (int32_t)INFINITY_BITS);
        worst = size > worst ? size : worst;
        peak = finite > peak ? finite : peak;
    }
    *faulty = worst != peak;
    return float_of((uint32_t)peak);
}

INLINE double peak_of_doubles(const any_u64 *values, size_t first, size_t end, bool *faulty)
{
    int64_t peak = 0, faults = 0;
    EACH_IN_TEAM (i, first, end) {
        int64_t size = (int64_t)(values[i] << 1 >> 1);
        int64_t finite = size & -(int64_t)(size < DOUBLE_INFINITY_BITS);
        faults |= size ^ finite;
        peak = finite > peak ? finite : peak;
    }
    *faulty = faults != 0;
    return double_of((uint64_t)peak);
}

INLINE double peak_of_16_bits(const any_u16 *values, size_t first, size_t end, hvd_type type)
{
    int16_t infinity = (int16_t)(type == HVD_FLOAT16 ? 0x7c00 : INFINITY_BITS >> 16), peak = 0;
    EACH_IN_TEAM (i, first, end) {
        int16_t size = (int16_t)(values[i] & INT16_MAX);
        int16_t finite = (int16_t)(size < infinity ? size : 0);
        peak = (int16_t)(finite > peak ? finite : peak);
    }
    return type == HVD_FLOAT16 ? float_of_half((uint32_t)peak) : float_of_bfloat((uint32_t)peak);
}

INLINE void clear_faults(const peak_job *job, size_t first, size_t end)
{
    any_double *doubles = (any_double *)job->values;
    any_float *singles = (any_float *)job->values;
    EACH_IN_TEAM (i, first, end) {
        if (job->type == HVD_FLOAT64)
            doubles[i] = doubles[i] - doubles[i] == 0 ? doubles[i] : 0;
        else
            singles[i] = singles[i] - singles[i] == 0 ? singles[i] : 0;
    }
}

INLINE double peak_of_chunk(const peak_job *job, size_t first)
{
    size_t end = job->count - first < PEAK_CHUNK ? job->count : first + PEAK_CHUNK;
    if (element_size(job->type) == 2)
        return peak_of_16_bits((const any_u16 *)job->values, first, end, job->type);
    bool faulty = false;
    double peak = job->type == HVD_FLOAT64
                      ? peak_of_doubles((const any_u64 *)job->values, first, end, &faulty)
                      : peak_of_floats((const any_u32 *)job->values, first, end, &faulty);
    if (!job->screens)
        return peak;
    if (faulty)
        clear_faults(job, first, end);
    return faulty ? double_of(DOUBLE_INFINITY_BITS) : 0;
}

INLINE void find_peak(const peak_job *job, size_t team)
{
    double peak = 0;
    for (size_t first = team * PEAK_CHUNK; first < job->count;
         first += (size_t)PEAK_TEAMS * PEAK_CHUNK) {
        double found = peak_of_chunk(job, first);
        peak = found > peak ? found : peak;
    }
    team_store_largest(&job->peaks[team], peak);
}

EVERYWHERE size_t job_teams(const peak_job *job)
{
    return peak_teams(job->count);
}

DEFINE_KERNEL(peak, peak_job, find_peak, job_teams)

#ifdef TARGET_SCALAR
DECLARE_KERNELS(peak_kernel, peak);
peak_kernel *const peak_kernels[LANE_SETS] = KERNELS(peak);
#endif
