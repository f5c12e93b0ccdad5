/* The capture of a graph, one at a time. No graph is made: this only says what would end one. */
#include "tests/sim/cuda/gpu.h"

#include <string.h>

static cudaStream_t captured;
static bool is_invalid;
static _Thread_local enum cudaStreamCaptureMode thread_mode;

/* What CUDA forbids to every thread that has not relaxed its mode. */
static const char *const unsafe_calls[] = {"cudaMalloc",       "cudaFree",
                                           "cudaMallocAsync",  "cudaFreeAsync",
                                           "cudaHostAlloc",    "cudaFreeHost",
                                           "cudaHostRegister", "cudaHostUnregister",
                                           "cudaStreamQuery",  "cudaStreamSynchronize",
                                           "cudaEventQuery",   "cudaEventSynchronize"};

cudaError_t sim_check_capture(const char *call)
{
    if (!captured || thread_mode == cudaStreamCaptureModeRelaxed)
        return cudaSuccess;
    for (size_t i = 0; i < sizeof unsafe_calls / sizeof *unsafe_calls; i++) {
        if (strcmp(call, unsafe_calls[i]) == 0) {
            is_invalid = true;
            return sim_error(cudaErrorStreamCaptureUnsupported);
        }
    }
    return cudaSuccess;
}

bool sim_is_captured(cudaStream_t stream)
{
    return stream == captured;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, enum cudaStreamCaptureMode mode)
{
    SIM_CALL(__func__);
    if (captured || mode != cudaStreamCaptureModeGlobal)
        sim_die("only one capture is simulated, in the global mode");
    captured = sim_stream(handle);
    is_invalid = false;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t *graph)
{
    SIM_CALL(__func__);
    if (!sim_is_captured(sim_stream(handle)))
        return sim_error(cudaErrorInvalidValue);
    captured = NULL;
    *graph = NULL;
    return is_invalid ? sim_error(cudaErrorStreamCaptureInvalidated) : cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t handle, enum cudaStreamCaptureStatus *status)
{
    SIM_CALL(__func__);
    *status = sim_is_captured(sim_stream(handle)) ? cudaStreamCaptureStatusActive
                                                  : cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

/* It changes nothing but the thread's own mode, and so cannot fail. */
cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode)
{
    enum cudaStreamCaptureMode earlier = thread_mode;
    thread_mode = *mode;
    *mode = earlier;
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    (void)graph;
    return cudaSuccess;
}
