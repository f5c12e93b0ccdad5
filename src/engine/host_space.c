/* The space of host memory, which works on the calling thread. */
#include "src/engine/space.h"

#include <string.h>

static void host_run(space *s, int queue, any_kernel *const builds[LANE_SETS], const void *job)
{
    (void)queue;
    kernel_run_on_host(builds, s->lanes, job);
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
    return (space){
        .run = host_run, .copy = host_copy, .idle = host_idle, .is_host = true, .lanes = lanes};
}
