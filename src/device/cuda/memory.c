/* GPU memory that outlasts a call. It is taken and freed in the order of a stream, because cudaFree
 * waits for the whole GPU, and so for kernels of the program's that may be waiting for us. */
#include "src/base/callback.h"
#include "src/device/cuda/checked.h"
#include "src/device/cuda/internal.h"

#include <pthread.h>

static pthread_mutex_t streams_lock = PTHREAD_MUTEX_INITIALIZER;
static cudaStream_t streams[MAX_GPUS];

/* The lock is held during the lender's functions, so that none runs once it has been dismissed. */
static pthread_mutex_t lender_lock = PTHREAD_MUTEX_INITIALIZER;
static device_lender lender;

/* ---- The lender ---------------------------------------------------------------------------- */

static void keep(void *memory, int *is_foreign)
{
    (void)memory;
    *is_foreign = 0;
}

void device_borrow_from(const device_lender *given)
{
    pthread_mutex_lock(&lender_lock);
    lender = given ? *given : (device_lender){.take_back = keep};
    pthread_mutex_unlock(&lender_lock);
}

/* Leaves *out NULL if there is no lender. */
static hvd_status borrow(int ordinal, size_t bytes, cudaStream_t stream, void **out)
{
    pthread_mutex_lock(&lender_lock);
    bool lends = lender.allocate != NULL;
    *out = NULL;
    callback_begin();
    if (lends)
        lender.allocate(ordinal, bytes, stream, out);
    callback_end();
    pthread_mutex_unlock(&lender_lock);
    if (lends && !*out)
        return FAIL(HVD_ERR_DEVICE, "GPU %d is out of memory for %zu more bytes", ordinal, bytes);
    return HVD_OK;
}

static bool give_back(void *memory)
{
    pthread_mutex_lock(&lender_lock);
    int is_foreign = !lender.take_back;
    callback_begin();
    if (lender.take_back)
        lender.take_back(memory, &is_foreign);
    callback_end();
    pthread_mutex_unlock(&lender_lock);
    return !is_foreign;
}

/* ---- The streams --------------------------------------------------------------------------- */

/* The GPU must be current. */
static hvd_status stream_of(int ordinal, cudaStream_t *stream)
{
    if (ordinal < 0 || ordinal >= MAX_GPUS)
        return REFUSE("Halved uses GPUs 0 to %d, not %d", MAX_GPUS - 1, ordinal);
    pthread_mutex_lock(&streams_lock);
    hvd_status status = streams[ordinal] ? HVD_OK : cuda_urgent_stream(&streams[ordinal]);
    *stream = streams[ordinal];
    pthread_mutex_unlock(&streams_lock);
    return status;
}

/* Leave even if this fails. */
static hvd_status enter(int ordinal, device_visit *visit, cudaStream_t *stream)
{
    TRY(device_enter(ordinal, visit));
    return stream_of(ordinal, stream);
}

hvd_status device_memory_stream(int ordinal, void **stream)
{
    device_visit visit;
    cudaStream_t found = NULL;
    hvd_status status = enter(ordinal, &visit, &found);
    device_leave(&visit);
    *stream = found;
    return status;
}

bool device_memory_is_settled(int ordinal, hvd_status *failure)
{
    pthread_mutex_lock(&streams_lock);
    cudaStream_t stream = streams[ordinal];
    pthread_mutex_unlock(&streams_lock);
    return !stream || cuda_finished(failure, cudaStreamQuery(stream));
}

/* A lender files its blocks under their stream, which must then last. */
void cuda_destroy_memory_streams(void)
{
    pthread_mutex_lock(&lender_lock);
    bool has_lent = lender.take_back != NULL;
    pthread_mutex_unlock(&lender_lock);
    pthread_mutex_lock(&streams_lock);
    for (int ordinal = 0; ordinal < MAX_GPUS && !has_lent; ordinal++) {
        if (!streams[ordinal])
            continue;
        cudaStreamSynchronize(streams[ordinal]); /* which has CUDA's pool give up what is free */
        cudaStreamDestroy(streams[ordinal]);
        streams[ordinal] = NULL;
    }
    pthread_mutex_unlock(&streams_lock);
}

/* ---- State --------------------------------------------------------------------------------- */

static hvd_status allocate(int ordinal, size_t bytes, cudaStream_t stream, void **out)
{
    TRY(borrow(ordinal, bytes, stream, out));
    if (!*out)
        TRY(CUDA(cudaMallocAsync, out, bytes, stream));
    hvd_status status = CUDA(cudaMemsetAsync, *out, 0, bytes, stream);
    if (status != HVD_OK)
        device_free(ordinal, *out);
    return status;
}

hvd_status device_allocate(int ordinal, size_t bytes, void **out)
{
    device_visit visit;
    cudaStream_t stream = NULL;
    hvd_status status = enter(ordinal, &visit, &stream);
    if (status == HVD_OK)
        status = allocate(ordinal, bytes, stream, out);
    device_leave(&visit);
    return status;
}

void device_free(int ordinal, void *memory)
{
    device_visit visit;
    cudaStream_t stream = NULL;
    if (give_back(memory))
        return;
    if (enter(ordinal, &visit, &stream) == HVD_OK)
        cudaFreeAsync(memory, stream);
    device_leave(&visit);
}

hvd_status device_copy(int ordinal, void *to, const void *from, size_t bytes)
{
    device_visit visit;
    cudaStream_t stream = NULL;
    hvd_status status = enter(ordinal, &visit, &stream);
    if (status == HVD_OK)
        status = CUDA(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, stream);
    if (status == HVD_OK && (device_of(to) == HOST_MEMORY || device_of(from) == HOST_MEMORY))
        status = CUDA(cudaStreamSynchronize, stream);
    device_leave(&visit);
    return status;
}

/* ---- Scratch ------------------------------------------------------------------------------- */

hvd_status cuda_take_scratch(int ordinal, size_t bytes, void **out)
{
    cudaStream_t stream = NULL;
    TRY(stream_of(ordinal, &stream));
    TRY(borrow(ordinal, bytes, stream, out));
    return *out ? CUDA(cudaStreamSynchronize, stream) : CUDA(cudaMalloc, out, bytes);
}

void cuda_free_scratch(void *memory)
{
    if (!give_back(memory))
        cudaFree(memory);
}
