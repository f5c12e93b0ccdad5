#include "src/engine/space.h"

#include <string.h>

static void host_exact(space *s, int queue, const exact_job *job)
{
    (void)queue;
    exact_kernels[s->lanes](job, NULL);
}

static void host_code(space *s, int queue, const codec *with, const codec_job *job)
{
    (void)queue;
    codec_host_kernel(with, s->lanes)(job, NULL);
}

static void host_pack(space *s, int queue, const codec *with, const packing_job *job)
{
    (void)queue;
    codec_host_packer(with, s->lanes)(job, NULL);
}

static void host_copy(space *s, int queue, void *to, const void *from, size_t bytes)
{
    (void)s, (void)queue;
    memcpy(to, from, bytes);
}

static bool host_idle(space *s, int queue)
{
    (void)s, (void)queue;
    return true;
}

space host_space(lane_set lanes)
{
    return (space){.exact = host_exact,
                   .code = host_code,
                   .pack = host_pack,
                   .copy = host_copy,
                   .idle = host_idle,
                   .lanes = lanes};
}
