/* Markers are CUDA events, which are kept for use again. */
#include "src/device/cuda/checked.h"
#include "src/device/cuda/internal.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct event {
    struct event *next;
    int ordinal;
    cudaEvent_t handle;
} event;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static event *spare;

/* Of any GPU, for HOST_MEMORY. */
static event *take_spare(int ordinal)
{
    pthread_mutex_lock(&lock);
    event **link = &spare;
    while (*link && ordinal != HOST_MEMORY && (*link)->ordinal != ordinal)
        link = &(*link)->next;
    event *found = *link;
    if (found)
        *link = found->next;
    pthread_mutex_unlock(&lock);
    return found;
}

static hvd_status take(int ordinal, event **out)
{
    if ((*out = take_spare(ordinal)))
        return HVD_OK;
    event *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    made->ordinal = ordinal;
    hvd_status status = CUDA(cudaEventCreateWithFlags, &made->handle, cudaEventDisableTiming);
    if (status == HVD_OK)
        *out = made;
    else
        free(made);
    return status;
}

static hvd_status record(int ordinal, void *stream, event **out)
{
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    TRY(CUDA(cudaStreamIsCapturing, stream, &capture));
    if (capture != cudaStreamCaptureStatusNone)
        return REFUSE("the stream is being captured, and a CUDA graph cannot hold Halved's calls");
    TRY(take(ordinal, out));
    return CUDA(cudaEventRecord, (*out)->handle, stream);
}

hvd_status device_mark(int ordinal, void *stream, void **marker)
{
    device_visit visit;
    event *made = NULL;
    hvd_status status = device_enter(ordinal, &visit);
    if (status == HVD_OK)
        status = record(ordinal, stream, &made);
    device_leave(&visit);
    if (status == HVD_OK)
        *marker = made;
    else
        device_unmark(made);
    return status;
}

bool device_passed(void *marker, hvd_status *failure)
{
    return cuda_finished(failure, cudaEventQuery(((event *)marker)->handle));
}

void device_unmark(void *marker)
{
    event *e = marker;
    if (!e)
        return;
    pthread_mutex_lock(&lock);
    e->next = spare;
    spare = e;
    pthread_mutex_unlock(&lock);
}

void cuda_destroy_spare_markers(void)
{
    for (event *e; (e = take_spare(HOST_MEMORY));) {
        cudaEventDestroy(e->handle);
        free(e);
    }
}
