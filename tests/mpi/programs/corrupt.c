/* Preloaded to spoil one element of each float32 result, which a benchmark must notice. */
#include <dlfcn.h>
#include <hvd.h>

hvd_status hvd_allreduce(const void *input, void *output, size_t count, hvd_type type, hvd_op op,
                         const hvd_options *options)
{
    __typeof__(hvd_allreduce) *real = (__typeof__(real))dlsym(RTLD_NEXT, "hvd_allreduce");
    hvd_status status = real(input, output, count, type, op, options);
    if (type == HVD_FLOAT32 && count > 0)
        ((float *)output)[count / 2] += 1000;
    return status;
}
