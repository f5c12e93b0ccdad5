/* Preloaded to keep a name's residual from the exact call that fetches it: a loss that a benchmark
 * must notice. */
#include <dlfcn.h>
#include <hvd.h>
#include <stdbool.h>
#include <string.h>

hvd_status hvd_allreduce(const void *input, void *output, size_t count, hvd_type type, hvd_op op,
                         const hvd_options *options)
{
    __typeof__(hvd_allreduce) *real = (__typeof__(real))dlsym(RTLD_NEXT, "hvd_allreduce");
    hvd_options unnamed = *options;
    unnamed.name = NULL;
    bool exact = options->codec && strcmp(options->codec, "none") == 0;
    return real(input, output, count, type, op, exact ? &unnamed : options);
}
