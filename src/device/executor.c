#include "src/device/executor.h"

#include <string.h>

static void run(const executor *e, int queue, any_kernel *const builds[LANE_SETS], const void *job)
{
    (void)queue;
    kernel_run_on_host(builds, e->lanes, job);
}

static void copy(const executor *e, int queue, void *to, const void *from, size_t bytes)
{
    (void)e, (void)queue;
    memcpy(to, from, bytes);
}

static bool is_idle(const executor *e, int queue)
{
    (void)e, (void)queue;
    return true;
}

executor host_executor(lane_set lanes)
{
    return (executor){.run = run, .copy = copy, .is_idle = is_idle, .lanes = lanes};
}
