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

/* Of a chunk, with each vector multiplied by its factor. */
INLINE void sum_products(const dots_job *job, size_t index, double of_a, double of_b,
                         double sums[DOTS])
{
    TEAM_SHARED double columns[DOTS][COLUMNS];
    team_sync();
    EACH_ELEMENT (c, COLUMNS)
        columns[DOT_AB][c] = columns[DOT_AA][c] = columns[DOT_BB][c] = 0;
    size_t end = (index + 1) * DOTS_CHUNK < job->count ? (index + 1) * DOTS_CHUNK : job->count;
    for (size_t row = index * DOTS_CHUNK; row < end; row += COLUMNS) {
        unsigned width = (unsigned)(end - row < COLUMNS ? end - row : (size_t)COLUMNS);
        if (job->kind == HVD_FLOAT64) {
            EACH_ELEMENT (c, width)
                add_products(columns, c, ((const double *)job->a)[row + c] * of_a,
                             ((const double *)job->b)[row + c] * of_b);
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
        sums[dot] = sum;
    }
    team_sync();
}

/* How many bands from the middle a vector lies, if this is its square. */
INLINE int band_of(double square)
{
    return (square > 0x1p600) - (square < 0x1p-600);
}

INLINE void dots_run(const dots_job *job, size_t index)
{
    TEAM_SHARED double sums[DOTS];
    sum_products(job, index, 1, 1, sums);
    int a = job->kind == HVD_FLOAT64 ? band_of(sums[DOT_AA]) : 0;
    int b = job->kind == HVD_FLOAT64 ? band_of(sums[DOT_BB]) : 0;
    if (a != 0 || b != 0)
        sum_products(job, index, double_power(-a * BAND_BITS), double_power(-b * BAND_BITS), sums);
    for (unsigned dot = team_thread(); dot < DOTS; dot += TEAM_THREADS) {
        int own = MIDDLE_BAND + (dot == DOT_BB ? b : a) + (dot == DOT_AA ? a : b);
        for (int band = 0; band < BANDS; band++)
            job->of_chunks[index].band[dot][band] = band == own ? sums[dot] : 0;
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
