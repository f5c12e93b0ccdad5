/* Events, and host functions: the ways to tie a stream to something outside it. */
#include "tests/sim/cuda/gpu.h"

#include <pthread.h>
#include <stdlib.h>

struct CUevent_st {
    int device;
    mark recorded; /* an event that was never recorded counts as passed */
};

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *made, unsigned flags)
{
    (void)flags;
    SIM_CALL(__func__);
    *made = sim_zeroed(sizeof **made);
    (*made)->device = sim_device();
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *made)
{
    return cudaEventCreateWithFlags(made, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    SIM_CALL(__func__);
    free(event);
    return event ? cudaSuccess : sim_error(cudaErrorInvalidResourceHandle);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t handle)
{
    SIM_CALL(__func__);
    cudaStream_t stream = sim_stream(handle);
    if (sim_stream_device(stream) != event->device)
        return sim_error(cudaErrorInvalidResourceHandle);
    if (sim_is_captured(stream))
        sim_die("an event was recorded in a graph, where no query can follow it");
    event->recorded = sim_mark(stream);
    return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    SIM_CALL(__func__);
    return sim_drops(__func__) ? cudaSuccess : sim_poll(event->recorded);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    SIM_CALL(__func__);
    return sim_await(event->recorded);
}

/* Always a second, so that nobody takes a simulated rate for a measurement. */
cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    SIM_CALL(__func__);
    SIM_TRY(sim_poll(start->recorded));
    *milliseconds = 1000;
    return sim_poll(end->recorded);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t event, unsigned flags)
{
    (void)flags;
    SIM_CALL(__func__);
    if (!sim_drops(__func__))
        sim_queue_wait(sim_stream(handle), event->recorded);
    return cudaSuccess;
}

/* It gets a thread, since it may block, and then holds up only its own stream. */
typedef struct callback {
    work work;
    cudaHostFn_t function;
    void *data;
    bool started;
    pthread_t thread;
} callback;

static void *call_back(void *argument)
{
    callback *self = argument;
    self->function(self->data);
    return NULL;
}

static bool run_callback(work *queued)
{
    callback *self = (callback *)queued;
    sim_memory_open(false); /* or the thread would inherit the right to touch it */
    if (!self->started && pthread_create(&self->thread, NULL, call_back, self))
        sim_die("cannot start a host function's thread");
    self->started = true;
    return pthread_tryjoin_np(self->thread, NULL) == 0;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t handle, cudaHostFn_t function, void *data)
{
    SIM_CALL(__func__);
    callback *added = sim_zeroed(sizeof *added);
    *added = (callback){.work.run = run_callback, .function = function, .data = data};
    sim_queue(sim_stream(handle), &added->work);
    return cudaSuccess;
}
