/* Preloaded to make asynchronous calls wrong, which a benchmark must notice. SPOIL=op takes the
 * maximum, alike on all ranks; otherwise the last element is left out. */
#include <dlfcn.h>
#include <hvd.h>
#include <stdlib.h>
#include <string.h>

hvd_status hvd_allreduce_async(const void *input, void *output, size_t count, hvd_type type,
                               hvd_op op, const hvd_options *options, hvd_handle *handle)
{
    __typeof__(hvd_allreduce_async) *real = (__typeof__(real))dlsym(RTLD_NEXT, __func__);
    const char *how = getenv("SPOIL");
    if (how && strcmp(how, "op") == 0)
        return real(input, output, count, type, HVD_MAX, options, handle);
    hvd_options shapeless = *options;
    shapeless.shape = NULL;
    shapeless.dimensions = 0;
    return real(input, output, count - 1, type, op, &shapeless, handle);
}
