#include "src/base/sized.h"

#include <string.h>

enum { LARGEST_CREDIBLE = 4096 };

hvd_status sized_read(void *ours, size_t our_size, const void *theirs, const char *what)
{
    size_t size = *(const size_t *)theirs;
    if (size < our_size || size > LARGEST_CREDIBLE)
        return FAIL(HVD_ERR_ARGUMENT, "the size field of %s is %zu; set it to sizeof(%s)", what,
                    size, what);
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i] != 0)
            return FAIL(HVD_ERR_ARGUMENT, "%s uses a field that Halved " HVD_VERSION " lacks",
                        what);
    memcpy(ours, theirs, our_size);
    return HVD_OK;
}
