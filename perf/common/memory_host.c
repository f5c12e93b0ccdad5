#include "memory.h"

#include "fail.h"
#include "timing.h"

#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64 };

static double started;

static void *host_allocate(size_t bytes)
{
    void *buffer;
    if (posix_memalign(&buffer, CACHE_LINE, bytes ? bytes : 1) != 0)
        fail("no memory for a buffer of %zu bytes", bytes);
    return buffer;
}

static void host_copy(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

static void host_set(void *buffer, int byte, size_t bytes)
{
    memset(buffer, byte, bytes);
}

static void host_wait(void)
{
}

static void host_start_timer(void)
{
    started = now();
}

static double host_stop_timer(void)
{
    return now() - started;
}

const memory *host_memory(void)
{
    static const memory host = {.description = "host memory",
                                .allocate = host_allocate,
                                .release = free,
                                .copy = host_copy,
                                .set = host_set,
                                .wait = host_wait,
                                .start_timer = host_start_timer,
                                .stop_timer = host_stop_timer};
    return &host;
}
