#include "tests/mpi/quantisers.h"

void sum_floats(const float *input, float *output, size_t count, hvd_options options)
{
    size_t bytes = count * sizeof(float);
    void *buffer = memory_alloc(bytes);
    memory_upload(buffer, input, bytes);
    options.size = sizeof options;
    CHECK_OK(hvd_allreduce(buffer, buffer, count, HVD_FLOAT32, HVD_SUM, &options));
    CHECK_TEXT(library_stats().codec, options.codec);
    memory_download(output, buffer, bytes);
    memory_free(buffer);
}
