/* The dots kernel. A chunk is a table whose columns are summed down, and then across. */
#include "compress/dots.h"

#include "compress/items.h"

enum { COLUMNS = 512 };

EVERYWHERE void add_products(double (*columns)[COLUMNS], unsigned c, double a, double b)
{
    columns[DOT_AB][c] += a * b;
    columns[DOT_AA][c] += a * a;
    columns[DOT_BB][c] += b * b;
}

INLINE void dots_run(const dots_job *job, size_t index)
{
    TEAM_SHARED double columns[DOTS][COLUMNS];
    EACH_ELEMENT (c, COLUMNS)
        columns[DOT_AB][c] = columns[DOT_AA][c] = columns[DOT_BB][c] = 0;
    size_t end = (index + 1) * DOTS_CHUNK < job->count ? (index + 1) * DOTS_CHUNK : job->count;
    for (size_t row = index * DOTS_CHUNK; row < end; row += COLUMNS) {
        unsigned width = (unsigned)(end - row < COLUMNS ? end - row : (size_t)COLUMNS);
        if (job->kind == HVD_FLOAT64) {
            EACH_ELEMENT (c, width)
                add_products(columns, c, ((const double *)job->a)[row + c],
                             ((const double *)job->b)[row + c]);
        } else {
            EACH_ELEMENT (c, width)
                add_products(columns, c, ((const float *)job->a)[row + c],
                             ((const float *)job->b)[row + c]);
        }
    }
    team_sync();
    for (unsigned dot = team_thread(); dot < DOTS; dot += TEAM_THREADS) {
        double sum = 0;
        for (unsigned c = 0; c < COLUMNS; c++)
            sum += columns[dot][c];
        job->sums[index * DOTS + dot] = sum;
    }
}

EVERYWHERE size_t job_chunks(const dots_job *job)
{
    return dots_chunks(job->count);
}

DEFINE_KERNEL(dots, dots_job, dots_run, job_chunks)

#ifdef TARGET_SCALAR
DECLARE_KERNELS(dots_kernel, dots);
dots_kernel *const dots_kernels[LANE_SETS] = KERNELS(dots);
#endif
