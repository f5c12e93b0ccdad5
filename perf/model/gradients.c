#include "gradients.h"

#include "../common/data.h"
#include "../common/job.h"

#include <float.h>
#include <math.h>
#include <string.h>

static data generated(void)
{
    data source = data_open(NULL, hvd_size());
    source.type = HVD_FLOAT32;
    source.op = HVD_AVERAGE;
    return source;
}

void gradients_fill(float *gradients, size_t count)
{
    data source = generated();
    data_fill(&source, hvd_rank(), count, host_memory(), gradients);
}

static bool all_finite(const float *values, size_t count)
{
    bool finite = true;
    for (size_t i = 0; i < count; i++)
        finite &= isfinite(values[i]) != 0;
    return finite;
}

static bool same_as_rank_0(const float *values, size_t count)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        hash += mix(i * GOLDEN_RATIO + bits);
    }
    uint64_t first = hash;
    MPI_Bcast(&first, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
    return hash == first;
}

/* Each step's additions and its division may round. */
static bool chunk_is_mean(const float *values, size_t first, size_t length, int steps)
{
    static float input[CHUNK];
    static double sum[CHUNK], magnitude[CHUNK];
    data source = generated();
    memset(sum, 0, sizeof sum);
    memset(magnitude, 0, sizeof magnitude);
    for (int rank = 0; rank < source.ranks; rank++) {
        data_chunk(&source, rank, first, length, input);
        for (size_t i = 0; i < length; i++) {
            sum[i] += input[i];
            magnitude[i] += fabsf(input[i]);
        }
    }
    for (size_t i = 0; i < length; i++)
        if (fabs(values[first + i] - sum[i] / source.ranks) > magnitude[i] * steps * FLT_EPSILON)
            return false;
    return true;
}

/* Ranks that hold the same values can share the work. */
static bool my_chunks_are_mean(const float *values, size_t count, int steps)
{
    size_t stride = (size_t)hvd_size() * CHUNK;
    for (size_t first = (size_t)hvd_rank() * CHUNK; first < count; first += stride)
        if (!chunk_is_mean(values, first, chunk_length(first, count), steps))
            return false;
    return true;
}

const char *gradients_fault(const float *gradients, size_t count, int steps, bool exact)
{
    if (!on_all_ranks(all_finite(gradients, count)))
        return "are not all finite";
    if (!on_all_ranks(same_as_rank_0(gradients, count)))
        return "differ between ranks";
    if (exact && !on_all_ranks(my_chunks_are_mean(gradients, count, steps)))
        return "are not the mean of the ranks' inputs";
    return NULL;
}
