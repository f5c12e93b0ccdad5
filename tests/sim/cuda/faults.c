/* Errors: injected ones, CUDA's record of them, and the clashes of NCCL. */
#include "tests/sim/cuda/gpu.h"

#include <string.h>
#include <unistd.h>

enum { POINTS = 64, GPUS = 16 };

static sim_point points[POINTS + 1];
static sim_point target;
static bool armed, injected, crashed;
static const char *held_point;
static int held_calls;
static struct {
    const void *comm;
    int count;
} outstanding[GPUS];
static _Thread_local cudaError_t latest;

void sim_inject(const char *point, int nth)
{
    SIM_LOCKED;
    memset(points, 0, sizeof points);
    target = (sim_point){point, nth};
    armed = true;
    injected = false;
}

void sim_disarm(void)
{
    SIM_LOCKED;
    armed = false;
}

bool sim_injected(void)
{
    SIM_LOCKED;
    return injected;
}

sim_point sim_point_at(int index)
{
    SIM_LOCKED;
    return points[index];
}

int sim_passes(const char *point)
{
    SIM_LOCKED;
    const sim_point *found = points;
    while (found->name && strcmp(found->name, point) != 0)
        found++;
    return found->passes;
}

void sim_hold(const char *point)
{
    SIM_LOCKED;
    held_point = point;
}

bool sim_is_holding(void)
{
    SIM_LOCKED;
    return held_calls > 0;
}

void sim_recover(void)
{
    SIM_LOCKED;
    sim_discard_work();
    sim_forget_registrations();
    crashed = false;
    latest = cudaSuccess;
    memset(outstanding, 0, sizeof outstanding);
}

bool sim_fails(const char *point)
{
    if (!armed)
        return false;
    sim_point *found = points;
    while (found->name && strcmp(found->name, point) != 0)
        found++;
    if (found == points + POINTS)
        sim_die("more than %d points of failure", POINTS);
    found->name = point;
    bool fails = ++found->passes == target.passes && target.name && !strcmp(target.name, point);
    injected |= fails;
    return fails;
}

bool sim_drops(const char *call)
{
    return sim_setting_is("SIM_DROP", call);
}

cudaError_t sim_error(cudaError_t error)
{
    return latest = error;
}

void sim_crash(void)
{
    crashed = true;
}

cudaError_t sim_crashed(void)
{
    return crashed ? sim_error(cudaErrorLaunchFailure) : cudaSuccess;
}

void sim_wait_if_held(const char *point)
{
    for (; held_point && !strcmp(held_point, point); held_calls--) {
        held_calls++;
        sim_unlock(NULL);
        usleep(1000);
        sim_lock();
    }
}

cudaError_t sim_enter(const char *call)
{
    sim_wait_if_held(call);
    SIM_TRY(sim_check_capture(call));
    return sim_fails(call) ? sim_error(cudaErrorUnknown) : sim_crashed();
}

void sim_traffic(int device, const void *comm, int change)
{
    const void *other = outstanding[device].comm;
    if (change > 0 && outstanding[device].count > 0 && comm != other)
        sim_die("%s have work outstanding at once, which can deadlock",
                comm && other ? "two NCCL communicators" : "NCCL and CUDA-aware MPI");
    if (change > 0)
        outstanding[device].comm = comm;
    /* sim_recover may have forgotten this work. */
    if (comm == outstanding[device].comm && outstanding[device].count + change >= 0)
        outstanding[device].count += change;
}

cudaError_t cudaGetLastError(void)
{
    SIM_LOCKED;
    cudaError_t error = latest;
    latest = cudaSuccess;
    return crashed ? cudaErrorLaunchFailure : error;
}

const char *cudaGetErrorString(cudaError_t error)
{
    switch (error) {
    case cudaSuccess: return "no error";
    case cudaErrorInvalidValue: return "invalid argument";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInvalidConfiguration: return "invalid launch configuration";
    case cudaErrorNoDevice: return "no device";
    case cudaErrorInvalidDevice: return "invalid device ordinal";
    case cudaErrorPeerAccessUnsupported: return "no access between these GPUs";
    case cudaErrorStreamCaptureUnsupported: return "not allowed during a capture";
    case cudaErrorStreamCaptureInvalidated: return "the capture has been ended by an error";
    case cudaErrorInvalidResourceHandle: return "stream or event of another device";
    case cudaErrorNotReady: return "not ready";
    case cudaErrorHostMemoryAlreadyRegistered: return "host memory is registered already";
    case cudaErrorHostMemoryNotRegistered: return "host memory is not registered";
    case cudaErrorLaunchFailure: return SIM_INJECTED " on the GPU";
    case cudaErrorUnknown: return SIM_INJECTED " of a CUDA call";
    }
    return "unknown error";
}
