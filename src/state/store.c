#include "src/state/store.h"

#include "src/base/error.h"
#include "src/device/device.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { ALIGNMENT = 256, HUGE_PAGE = 2 << 20 };

static hvd_status allocate(store *s)
{
    if (s->device != HOST_MEMORY)
        return device_allocate(s->device, s->bytes, (void **)&s->data);
    bool large = s->bytes >= 2 * (size_t)HUGE_PAGE;
    if (posix_memalign((void **)&s->data, large ? HUGE_PAGE : ALIGNMENT, s->bytes) != 0)
        return FAIL(HVD_ERR_MEMORY, "out of memory for %zu bytes of codec state", s->bytes);
    if (large)
        madvise(s->data, s->bytes, MADV_HUGEPAGE);
    memset(s->data, 0, s->bytes);
    return HVD_OK;
}

static hvd_status copy(int place, void *to, const void *from, size_t bytes)
{
    if (bytes > 0 && place != HOST_MEMORY)
        return device_copy(place, to, from, bytes);
    if (bytes > 0)
        memcpy(to, from, bytes);
    return HVD_OK;
}

hvd_status store_fit(store *s, size_t bytes, int place)
{
    if (bytes == s->bytes && (bytes == 0 || place == s->device))
        return HVD_OK;
    store made = {NULL, bytes, place};
    if (bytes > 0)
        TRY(allocate(&made));
    hvd_status status = HVD_OK;
    if (bytes == s->bytes)
        status = copy(place == HOST_MEMORY ? s->device : place, made.data, s->data, bytes);
    store_free(status == HVD_OK ? s : &made);
    if (status == HVD_OK)
        *s = made;
    return status;
}

void store_free(store *s)
{
    if (s->data && s->device != HOST_MEMORY)
        device_free(s->device, s->data);
    else
        free(s->data);
    *s = (store){0};
}

hvd_status store_copy(store *to, const store *from)
{
    if (to->bytes != from->bytes || to->device != from->device)
        store_free(to);
    TRY(store_fit(to, from->bytes, from->device));
    return copy(from->device, to->data, from->data, from->bytes);
}

hvd_status store_read(const store *s, size_t at, void *to, size_t bytes)
{
    return copy(s->device, to, s->data + at, bytes);
}

hvd_status store_write(store *s, size_t at, const void *from, size_t bytes)
{
    return copy(s->device, s->data + at, from, bytes);
}
