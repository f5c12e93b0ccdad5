/* The copy kernel: many short copies in one launch. */
#include "compress/kernel.h"

#include <hvd/lanes/target.h>

INLINE void copy_run(const copy_job *job, size_t index)
{
    (void)index;
#ifdef TARGET_CUDA
    bool aligned = ((uintptr_t)job->to | (uintptr_t)job->from) % sizeof(uint32_t) == 0;
    size_t words = aligned ? job->bytes / sizeof(uint32_t) : 0;
    for (size_t i = team_thread(); i < words; i += TEAM_THREADS)
        ((uint32_t *)job->to)[i] = ((const uint32_t *)job->from)[i];
    for (size_t i = words * sizeof(uint32_t) + team_thread(); i < job->bytes; i += TEAM_THREADS)
        ((uint8_t *)job->to)[i] = ((const uint8_t *)job->from)[i];
#else
    memcpy(job->to, job->from, job->bytes);
#endif
}

EVERYWHERE size_t job_runs(const copy_job *job)
{
    return job->bytes > 0;
}

DEFINE_CHAINED_KERNEL(copy, copy_job, copy_run, job_runs)

#ifdef TARGET_SCALAR
DECLARE_KERNELS(copy_kernel, copy);
copy_kernel *const copy_kernels[LANE_SETS] = KERNELS(copy);
#endif
