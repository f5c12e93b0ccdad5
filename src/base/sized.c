#include "src/base/sized.h"

#include <string.h>

enum { LARGEST_CREDIBLE = 4096 };

static hvd_status check_size(sized_type type, size_t size)
{
    if (size < type.first_size || size > LARGEST_CREDIBLE)
        return REFUSE("the size field of %s is %zu; set it to sizeof(%s)", type.name, size,
                      type.name);
    return HVD_OK;
}

static void convert(void *to, size_t to_size, const void *from, size_t from_size)
{
    memset(to, 0, to_size);
    memcpy(to, from, from_size < to_size ? from_size : to_size);
    *(size_t *)to = to_size;
}

hvd_status sized_read(sized_type type, void *ours, const void *theirs)
{
    size_t size = *(const size_t *)theirs;
    TRY(check_size(type, size));
    for (size_t i = type.size; i < size; i++)
        if (((const char *)theirs)[i] != 0)
            return REFUSE("%s uses a field that Halved " HVD_VERSION " lacks", type.name);
    convert(ours, type.size, theirs, size);
    return HVD_OK;
}

hvd_status sized_write(sized_type type, void *theirs, const void *ours)
{
    size_t size = *(const size_t *)theirs;
    TRY(check_size(type, size));
    convert(theirs, size, ours, type.size);
    return HVD_OK;
}
