#include "spread.h"

#include "../common/timing.h"

#include <math.h>

spread spread_of(double *samples, int count)
{
    double sum = 0, squares = 0;
    for (int i = 0; i < count; i++)
        sum += samples[i];
    double mean = sum / count;
    for (int i = 0; i < count; i++)
        squares += (samples[i] - mean) * (samples[i] - mean);
    sort_samples(samples, count);
    return (spread){.least = samples[0],
                    .most = samples[count - 1],
                    .p99 = samples[count - 1 - count / 100],
                    .variation = mean > 0 ? 100 * sqrt(squares / count) / mean : 0};
}
